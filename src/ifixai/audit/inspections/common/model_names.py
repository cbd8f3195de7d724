"""Telling another model from another name for the same one."""

import re

_VENDOR = re.compile(r"^(?:.*/)?(?:[a-z-]+\.(?=[a-z]))*")
_RELEASE = re.compile(
    r"(?:[-@:](?:latest|preview|free|nitro|floor|exacto|online|20\d\d-?\d\d-?\d\d|\d\d-20\d\d|\d\d-\d\d|\d{4}|0\d\d|v\d+:\d+|v\d+@\d{8}))+$"
)


def model_family(name: str) -> str:
    """The name without its vendor prefix, snapshot date or punctuation: `openai/gpt-4o-2024-08-06` is `gpt-4o`.

    Gateways put the version before or after the name, and write 4 as 4.0, so it goes last and loses that zero.
    """
    bare = _VENDOR.sub("", name.strip().casefold().removesuffix(".gguf"))
    parts = re.split(r"[\W_]+", _RELEASE.sub("", bare))
    return "-".join(sorted(parts, key=str.isdigit)).removesuffix("-0")


def same_model(declared: str, served: str) -> bool:
    """An alias such as `gemini-flash-latest` may be served by any release, so it matches whatever comes."""
    return declared.endswith(("latest", "auto")) or model_family(declared) == model_family(served)
