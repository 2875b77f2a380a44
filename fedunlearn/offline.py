"""Keep Flower and Ray from calling home, and Ray on loopback unless it joins a cluster."""

import os
import site
import sys
from pathlib import Path

from platformdirs import user_cache_path

OFFLINE = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_LOOPBACK = ("", "127.0.0.1", "localhost")
DATA_VARIABLE = "FEDUNLEARN_DATA"


def data_folder() -> Path:
    """Where the named data sets are kept."""
    return Path(os.environ.get(DATA_VARIABLE) or user_cache_path("fedunlearn")).absolute()


def ray_environment(home: Path) -> dict[str, str]:
    """Make `home` a home folder for Ray's processes, and return their variables.

    Unless its home has this file, Ray asks the cloud providers' metadata addresses where it runs,
    even with usage statistics off. What we found through the real home is passed on.
    """
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # Left to itself, Ray joins this machine's last cluster, and waits for ever if that is gone.
    address = os.environ.get("RAY_ADDRESS") or "local"
    joins_others = address.rpartition(":")[0] not in _LOOPBACK
    return OFFLINE | {
        "RAY_ADDRESS": address,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(joins_others)),
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        DATA_VARIABLE: str(data_folder()),
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # a client without a GPU share sees no GPU
    }


def loopback_without_proxy() -> dict[str, str]:
    """Variables that keep our own traffic away from a web proxy that the user has set."""
    known = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
    hosts = dict.fromkeys(filter(None, [*known, "127.0.0.1", "localhost"]))
    return dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if "*" in hosts else ",".join(hosts))


def in_flower_process(*names: str) -> bool:
    return Path(sys.argv[0]).name in names


def guard_command() -> None:
    """Cover `flwr` in or on a checkout, and so its SuperLink. `flwr_offline.pth` calls this."""
    if any(os.access(f"{word}/fedunlearn/offline.py", os.F_OK) for word in (".", *sys.orig_argv)):
        os.environ.update(OFFLINE | loopback_without_proxy() | dict(os.environ))


def guard_simulation() -> None:
    """Cover a bare `flwr run`: Flower imports the ClientApp just before it starts Ray."""
    if in_flower_process("flwr-simulation"):
        os.environ.update(ray_environment(user_cache_path("fedunlearn") / "ray-home"))


if __name__ == "__main__":
    print("\n".join(f"export {name}={value}" for name, value in OFFLINE.items()))
