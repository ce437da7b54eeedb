# SPDX-License-Identifier: Apache-2.0
"""The benchmarks. docs/performance.md has the method."""
