"""Runs an Open MPI program on emulated hosts with slow links, so that communication dominates its run time.

Usage: cluster.py HOSTS RANKS_PER_HOST LINK_MB COMMAND...

Each host is a network namespace, with a link to a single switch that is rate-limited in both directions. All hosts are
inside a private namespace, and disappear when this script exits. The script must run as root. The last line of output
gives the mean number of megabytes that a host received.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SUBNET = "10.77.0"
INSIDE = "--inside"
# Open MPI runs this script in place of ssh, to start processes on a host.
AGENT = '#!/bin/sh\nhost=$1; shift\nexec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.}; $*"\n'


def wire(hosts: list[str], link_mb: int) -> None:
    limit = f"root tbf rate {link_mb * 8}mbit burst 16kb limit 256mb"
    steps = [
        "mkdir -p /run/netns && mount -t tmpfs none /run/netns",
        "ip link set lo up && ip link add name switch type bridge",
        f"ip addr add {SUBNET}.254/24 dev switch && ip link set switch up",
    ]
    for number, host in enumerate(hosts):
        steps += [
            f"ip netns add {host}",
            f"ip link add name port{number} mtu 9000 type veth peer name eth0 mtu 9000 netns {host}",
            f"ip link set port{number} master switch up && tc qdisc add dev port{number} {limit}",
            f"ip -n {host} addr add {host}/24 dev eth0 && ip -n {host} link set lo up",
            f"ip -n {host} link set eth0 up && tc -n {host} qdisc add dev eth0 {limit}",
            f"ip netns exec {host} sysctl -qw net.ipv4.tcp_slow_start_after_idle=0",
        ]
    subprocess.run(["sh", "-c", " && ".join(steps)], check=True)


def megabytes_received() -> list[float]:
    """Returns the megabytes that the switch has sent to each host."""
    lines = Path("/proc/net/dev").read_text().replace(":", " ").splitlines()
    return [int(line.split()[9]) / 1e6 for line in lines if "port" in line]


def launch(hosts: list[str], command: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        agent = Path(folder) / "agent"
        agent.write_text(AGENT)
        agent.chmod(0o755)
        settings = {
            "plm_rsh_agent": str(agent),
            "plm_rsh_no_tree_spawn": "1",
            "routed": "direct",
            "pml": "ob1",
            "btl": "self,vader,tcp",
            "btl_tcp_if_include": f"{SUBNET}.0/24",
            "oob_tcp_if_include": f"{SUBNET}.0/24",
            "mpi_yield_when_idle": "1",
        }
        options = [word for name, value in settings.items() for word in ("--mca", name, value)]
        launcher = [os.environ.get("MPIEXEC", "mpirun"), "--allow-run-as-root", "--bind-to", "none"]
        return subprocess.run([*launcher, "--host", ",".join(hosts), *options, *command], check=False).returncode


def main() -> None:
    if sys.argv[1] != INSIDE:
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, sys.argv[0], INSIDE, *sys.argv[1:]])
    count, ranks_per_host, link_mb = map(int, sys.argv[2:5])
    hosts = [f"{SUBNET}.{number + 1}" for number in range(count)]
    wire(hosts, link_mb)
    status = launch([f"{host}:{ranks_per_host}" for host in hosts], sys.argv[5:])
    received = megabytes_received()
    print(f"cluster: mean_mb={sum(received) / len(received):.1f}")
    sys.exit(status)


if __name__ == "__main__":
    main()
