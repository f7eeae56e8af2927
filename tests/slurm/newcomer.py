"""An account without privileges on the test cluster, with its own installation."""

import os
import pwd
import shutil
import subprocess

ACCOUNT = "nobody"
PATH = "/usr/local/bin:/usr/bin:/bin"
QUICKLY = "--without-cuda --disable-dependency-tracking CFLAGS=-O0"


class Newcomer:
    """Types lines into a shell on the head node, in a home folder that the nodes share."""

    def __init__(self, cluster, home):
        self.cluster, self.home = cluster, home
        self.account = pwd.getpwnam(ACCOUNT)
        os.chown(home, self.account.pw_uid, self.account.pw_gid)
        # Only what lets MPI run on this machine. Nothing leads back to the checkout.
        kept = ("OMPI_MCA_", "PRTE_MCA_", "SLURM_PMIX_")
        self.env = {k: v for k, v in cluster.env.items() if k.startswith(kept)}
        self.env.update(
            HOME=home,
            PATH=f"{home}/clustermark/bin:{PATH}",
            SLURM_CONF=cluster.state / "slurm.conf",
            OMPI_MCA_orte_tmpdir_base="/dev/shm",
            OMP_NUM_THREADS=1,
            CLUSTERMARK_SYSFS=home / "no-meters",
        )

    def types(self, line, status=0):
        """Gives a CompletedProcess."""
        ids = (f"--reuid={self.account.pw_uid}", f"--regid={self.account.pw_gid}")
        settings = [f"{name}={value}" for name, value in self.env.items()]
        shell = ("env", "-i", "-C", self.home, *settings, "bash", "-eo", "pipefail", "-c", line)
        done = self.cluster("setpriv", *ids, "--clear-groups", *shell)
        assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
        return done

    def reads(self, line, status=0):
        """What the line prints, which must fit a terminal."""
        text = self.types(line, status).stdout
        assert text and max(map(len, text.splitlines())) <= 100, text
        return text

    def write(self, name, text):
        (self.home / name).write_text(text)
        (self.home / name).chmod(0o644)

    def install(self, folder, prefix):
        self.types(f"""
            cd {folder}; ./quickstart build --prefix="$HOME/{prefix}" {QUICKLY}
            make -C build install
        """)

    def clone(self, source):
        """Into ~/clone, by a URL. Changes that are not committed count too."""
        listing = ("git", "-C", source, "ls-files", "-z", "--cached", "--others")
        for name in subprocess.check_output([*listing, "--exclude-standard"]).decode().split("\0"):
            if (source / name).is_file():
                (self.home / "origin" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, self.home / "origin" / name)
        owner = f"{self.account.pw_uid}:{self.account.pw_gid}"
        subprocess.run(["chown", "-R", owner, self.home / "origin"], check=True)
        self.types("""
            cd origin; git init -q; git add -f .
            git -c user.name=test -c user.email=test@localhost commit -qm all; cd
            git clone -q "file://$HOME/origin" clone; rm -rf origin
        """)
