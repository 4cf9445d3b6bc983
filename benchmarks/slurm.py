"""Run a project on a one-node SLURM of its own, on loopback, kill one job, and compare with a local run.

For a throwaway Debian machine, as root:

    apt-get install slurmctld slurmd slurm-client munge
    pip install snakemake-executor-plugin-slurm
    python benchmarks/slurm.py

It refuses a machine that already has a SLURM config, and removes its own when it ends.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import harness  # noqa: F401 (puts the tests' helpers on the path)
from support.pipeline import COMMAND, create_small_project, simulate_small_responses

# Jobs lose SLURM_CONF from their environment, so the config must be in the standard location.
CONFIG = Path("/etc/slurm/slurm.conf")
SLURM_SETTINGS = """\
ClusterName=trial
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=86400
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes={host} Default=YES State=UP
"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(is_ready, description):
    deadline = time.monotonic() + 60
    while not is_ready():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {description}.")
        time.sleep(0.5)


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@contextmanager
def start_cluster(directory):
    directory.mkdir(mode=0o755)
    (directory / "munge.key").write_bytes(os.urandom(128))
    (directory / "munge.key").chmod(0o600)
    host = socket.gethostname().partition(".")[0]
    with ExitStack() as stack:

        def start_daemon(*command):
            log = stack.enter_context((directory / f"{command[0]}.log").open("w"))
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        CONFIG.write_text(
            SLURM_SETTINGS.format(
                host=host, directory=directory, controller_port=find_free_port(), node_port=find_free_port()
            )
        )
        stack.callback(CONFIG.unlink)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start_daemon(
            "munged", "--foreground", *(f"--{flag}={directory}/munge.{end}" for flag, end in files.items())
        )
        wait_until((directory / "munge.socket").exists, "munged")
        start_daemon("slurmctld", "-D")
        start_daemon("slurmd", "-D")
        wait_until(lambda: "idle" in run_command("sinfo", "--noheader"), "the node")
        stack.callback(run_command, "scancel", "--partition=main")
        yield


def create_two_assessments(directory):
    project = create_small_project(directory, students=1500, model="rrum", compare=["2pl"])
    simulate_small_responses(40, seed=3).to_csv(directory / "late.csv", index=False)
    return project.configure(
        "late", responses="late.csv", qmatrix="qmatrix.csv", calibration="math", cat=False
    )


def kill_first_fit(project, run):
    """Send SIGKILL to the first fit that SLURM starts for `run`, as if it had run out of memory."""
    while run.poll() is None:
        for line in run_command("squeue", "--noheader", "--states=RUNNING", "--format=%i %k").splitlines():
            job_id, comment = line.split(maxsplit=1)
            if comment.startswith("rule_fit") and list(project.output.glob(".masterymap/run/status/*/fit.*")):
                run_command("scancel", "--signal=KILL", job_id)
                return
        time.sleep(0.2)


def main():
    if os.geteuid() != 0 or not all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])):
        sys.exit(__doc__)
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        sys.exit("SLURM listens on the address of this machine's name, which must therefore be loopback.")
    if CONFIG.exists():
        sys.exit(f"{CONFIG} exists. This trial is for a machine with no SLURM of its own.")
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        temporary_directory.chmod(0o755)  # munged asks that everyone can reach its socket.
        local, remote = (
            create_two_assessments(temporary_directory / "local"),
            create_two_assessments(temporary_directory / "on slurm"),
        )
        local.run(cores=2)
        with start_cluster(temporary_directory / "slurm"):
            with subprocess.Popen([*COMMAND, "run", remote.config, "--profile", "slurm"]) as run:
                kill_first_fit(remote, run)
            if run.returncode:
                sys.exit((remote.output / "logs/snakemake.log").read_text())
            remote_seconds = remote.record()["seconds"]
            subprocess.run([*COMMAND, "run", remote.config, "--profile", "slurm"], check=True)
            is_up_to_date = not any(remote.record()["ran"].values())
            states = run_command("squeue", "--noheader", "--states=all", "--format=%T").split()
        killed_count = len(states) - states.count("COMPLETED")
        print(f"SLURM ran {len(states)} jobs, of which {killed_count} was killed and retried.\n")
        print("| Assessment | Files | Same bytes as the local run |\n|---|---|---|")
        same = {name: local.fingerprint(name) == remote.fingerprint(name) for name in ("math", "late")}
        for name, is_same in same.items():
            print(f"| {name} | {len(remote.fingerprint(name)):,} | {'yes' if is_same else 'NO'} |")
        print(f"\nLocal: {local.record()['seconds']:.0f} s. SLURM: {remote_seconds:.0f} s.")
    return 0 if killed_count == 1 and is_up_to_date and all(same.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
