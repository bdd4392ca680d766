"""Build wheels into dist/, and audit them. Name platform tags, or none to build every wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import hatch_build  # noqa: E402


def audit(wheel: Path, platform: str) -> None:
    """Stop unless the wheel keeps the promises of its tags."""
    subprocess.run([sys.executable, "-m", "abi3audit", "--strict", "--summary", wheel], check=True)
    if platform.startswith("manylinux"):
        shown = subprocess.check_output(
            [sys.executable, "-m", "auditwheel", "show", "--json", wheel]
        )
        earned = json.loads(shown)["overall_tag"]
        print(f"auditwheel finds {wheel.name} consistent with {earned}.")
        if not earned.startswith("manylinux") or glibc(earned) > glibc(platform):
            raise SystemExit(f"{wheel.name} does not earn its tag.")


def glibc(platform: str) -> list[int]:
    """The version of glibc that a manylinux tag names."""
    return [int(number) for number in platform.split("_")[1:3]]


def main() -> None:
    platforms = sys.argv[1:] or list(hatch_build.PLATFORMS)
    if not set(platforms) <= set(hatch_build.PLATFORMS):
        raise SystemExit(f"The platforms are {', '.join(hatch_build.PLATFORMS)}.")
    os.chdir(ROOT)
    # Numba's part of the work is the same for every target, so fill the cache for all at once.
    hatch_build.wheel_objects([hatch_build.PLATFORMS[platform] for platform in platforms])
    for platform in platforms:
        for old in Path("dist").glob(f"ginigrove-*-{platform}.whl"):
            old.unlink()
        os.environ["GINIGROVE_PLATFORM"] = platform
        audit(Path("dist", hatch_build.build_wheel("dist")), platform)


if __name__ == "__main__":
    main()
