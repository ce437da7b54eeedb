# SPDX-License-Identifier: Apache-2.0
"""A long random life for one daemon, held against the kernel and the IPAM store."""


class Finding(AssertionError):
    """The daemon has broken a promise."""


def require(holds: object, kind: str, detail: str) -> None:
    if not holds:
        raise Finding(f"{kind}: {detail}")
