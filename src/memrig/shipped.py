"""The workflow's files, which lie in the checkout or, once installed, inside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_IN_WHEEL = _PACKAGE / "_workflow"
_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1]

SNAKEFILE = _ROOT / "Snakefile"
MANIFEST = _ROOT / "data_manifest.yaml"
PROFILES = _ROOT / "profiles"
LOCKS = _ROOT / "envs"
CONFIGS = _ROOT / "config"
