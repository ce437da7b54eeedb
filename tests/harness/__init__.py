# SPDX-License-Identifier: Apache-2.0
"""What the system tests, the lab tests and the soak share."""
