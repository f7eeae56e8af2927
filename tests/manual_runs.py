"""Runs a command of the manual as nearly as a small machine can: see docs/testing.md."""

import re
import subprocess
from pathlib import Path

import cases
import manual
import manual_inputs
from in_process import verb

LAUNCHERS = ("mpirun", "srun")
# Each of Slurm's, and the programs that batch scripts start, only notes its command line.
STAND_INS = ("sinfo", "scontrol", "squeue", "srun", "sbatch", "mpirun", "clustermark")
STAND_IN = '#!/bin/sh\nprintf "%s\\0" "${0##*/}" "$@" >>"${0%/*}/calls"; echo >>"${0%/*}/calls"\n'
# The launchers' options whose value is a word of its own.
WITH_VALUE = {"-np", "-n", "-N", "-x", "--bind-to", "--map-by", "--nodes", "--ntasks-per-node"}
READS = {"--criteria", "--suite", "--profile", "--peaks"}
BRIEF = {"--samples": "2", "--warmup": "1"}


def split_options(words):
    """A launcher's options, and the command that follows them."""
    options, rest = {}, list(words)
    while rest and rest[0].startswith("-"):
        name, _, value = re.sub(r"^(-[nN])(\d+)$", r"\1=\2", rest.pop(0)).partition("=")
        options[name] = value or (rest.pop(0) if name in WITH_VALUE else "")
    return options, rest


def shape(options):
    """Nodes and ranks. Where the command leaves them to the allocation, it has 8 GPUs a node."""
    nodes = int(options.get("--nodes", options.get("-N", 1)))
    ranks = nodes * int(options.get("--ntasks-per-node", 8))
    return nodes, int(options.get("-np", options.get("-n", ranks)))


def value_of(words, flag):
    return words[words.index(flag) + 1] if flag in words else None


def with_options(words, options):
    """Before any `--`, and in place of those that it has."""
    end = words.index("--") if "--" in words else len(words)
    kept = words[:end]
    for flag, value in options.items():
        if flag in kept:
            del kept[kept.index(flag) : kept.index(flag) + 1 + bool(value)]
        kept += [flag, str(value)] if value else [flag]
    return kept + words[end:]


def with_settings(words, settings):
    kept = [word for word in words if word.partition("=")[0] not in settings]
    texts = {key: ",".join(it) if isinstance(it, list) else it for key, it in settings.items()}
    return kept + [f"{key}={value}" for key, value in texts.items()]


class Reader:
    """Someone who types the commands of one page, in a folder of their own."""

    def __init__(self, clustermark, workloads, command):
        self.clustermark, self.workloads, self.command = clustermark, workloads, command
        self.nodes, self.ranks = 1, 1
        self.has_gpus = any(it["name"] == "nccl" for it in workloads["all_reduce"]["impls"])
        self.tools = clustermark.folder / "bin"
        self.folder = clustermark.folder = clustermark.folder / "up" / "here"  # for ../
        self.folder.mkdir(parents=True)
        self.tools.mkdir()
        for name in STAND_INS:
            (self.tools / name).write_text(STAND_IN)
            (self.tools / name).chmod(0o755)
        self.with_stand_ins = {"PATH": f"{self.tools}:{clustermark.env['PATH']}"}
        clustermark.env["OMP_NUM_THREADS"] = "1"

    def type(self, words):
        program = Path(words[0]).name
        if program in ("env", "python", "python3"):
            self.type(words[[it.endswith(("clustermark", *LAUNCHERS)) for it in words].index(1) :])
        elif program in (*LAUNCHERS, "sbatch"):
            options, rest = split_options(words[1:])
            if self.ranks == 1:
                self.nodes, self.ranks = shape(options)
            (self.batch if program == "sbatch" else self.type)(rest)
        elif program.endswith("_perf"):
            self.perf(["perf", program, *words[1:]])
        else:
            assert program == "clustermark", f"nothing runs {program}: see tests/cli/test_manual.py"
            line = [re.sub("(^|=)/", r"\1", word).replace("*", "1") for word in words[1:]]
            self.make_inputs(line)
            RUNNERS.get("" if "--help" in line else line[0], Reader.as_it_is)(self, line)

    def batch(self, words):
        """The script runs, and then each step that it would start."""
        script = manual.SOURCE / "jobs" / Path(words[0]).name
        job = {"SLURM_JOB_ID": "1234", "CLUSTERMARK_IMAGE": "clustermark.sqsh"}
        env = {**self.clustermark.env, **self.with_stand_ins, **job}
        subprocess.run(["bash", script, *words[1:]], cwd=self.folder, env=env, check=True)
        for call in (self.tools / "calls").read_text().splitlines():
            if call.startswith((*LAUNCHERS, "clustermark")):
                self.type(call.split("\0")[:-1])

    def make_inputs(self, line):
        name, page = line[0], self.command.page
        takes_files = name not in ("run", "submit", "list", "perf", "help")
        flags = ("--from", "--old", "--new", "--strict", "--force", "--resume", "--all")
        for before, word in zip(line, line[1:]):
            key, _, value = word.partition("=")
            is_value = before.startswith("-") and before not in flags
            if key == "model" and "/" in value:
                manual_inputs.model(self.folder / value, experts=line[1] == "moe")
            elif key == "impl":
                for path in re.findall(r"[^,]+\.cu?\b", value):
                    manual_inputs.make(self.folder / path, page)
            elif before == "-o":
                (self.folder / word).parent.mkdir(parents=True, exist_ok=True)
            elif value or word.startswith("-") or (is_value and before not in READS):
                continue
            elif "." in word or (takes_files and not is_value):
                workload = value_of(line, "--workload") or "all_reduce"
                manual_inputs.make(self.folder / word, page, name, workload)

    def start(self, line, statuses=(0,), **how):
        done = self.clustermark(*line, **how)
        assert done.status in statuses, f"{' '.join(line)}\n{done.out}{done.err}"
        return done

    def as_it_is(self, line):
        done = self.start(line)
        assert done.out or done.err

    def analyse(self, line):
        done = verb(*line)
        assert done.status == 0, done.out + done.err
        for path in filter(None, (value_of(line, "-o"), value_of(line, "--export"))):
            assert (self.folder / path).exists()

    def bring_in(self, line):
        if "-" in line:
            manual_inputs.log(self.folder / "input", value_of(line, "--workload") or "all_reduce")
        feed = ("sh", "-c", '"$@" <input', "sh") if "-" in line else ()
        self.start(line, prefix=feed)
        assert (self.folder / value_of(line, "-o")).exists()

    def planned(self, line, backend, ranks):
        """The cases that would run."""
        options = {"--dry-run": "", "--backend": backend, "--ranks": ranks, "--format": "json"}
        rows = self.start(with_options(line, options)).rows
        return [row for row in rows if row["status"] != "skipped"]

    def run(self, line):
        """At full size as a dry run for GPUs, and then shrunken on the CPU, if that can."""
        if "--dry-run" in line:
            return self.as_it_is(line)
        assert self.planned(line, "cuda", self.ranks) or not self.has_gpus, "all would be skipped"
        given = {word.partition("=")[0] for word in line}
        if line[1] not in self.workloads or given & {"model", "impl"}:
            return
        small = cases.awkward_case(self.workloads[line[1]], "cpu", every_choice=False)
        named = {it["name"] for it in self.workloads[line[1]]["params"] if it["choices"]}
        small = {key: it for key, it in small.items() if key not in {"workload", *(given & named)}}
        line, ranks = with_settings(line, small), min(self.ranks, 2)
        if self.clustermark(*line, "--dry-run", "--backend=cpu").status == 0 and self.planned(
            line, "cpu", ranks
        ):
            options = {**BRIEF, "--backend": "cpu", "--format": "json"}
            rows = self.start(with_options(line, options), ranks=ranks if ranks > 1 else 0).rows
            assert "ok" in {row["status"] for row in rows}

    def check(self, line):
        if "--from" in line:  # Made-up results need not meet the page's criteria.
            assert re.search("PASS|FAIL|INCOMPLETE", self.start(line, (0, 1, 3)).out)
            return
        if "--dry-run" not in line:
            sizes = {"--dry-run": "", "--nodes": self.nodes, "--ranks": self.ranks}
            line = with_options(line, sizes)
        assert self.start(with_options(line, {"--backend": "cuda" if self.has_gpus else "cpu"})).out

    def submit(self, line):
        """Without a profile, the options after -- say what sinfo would."""
        if "--profile" not in line:
            line = [*line, *["--"] * ("--" not in line), "--gpus-per-node=8"]
        self.start(with_options(line, {"--dry-run": ""}), env=self.with_stand_ins)
        assert list((self.folder / value_of(line, "-o")).glob("*.sbatch"))

    def doctor(self, line):
        assert self.start(with_options(line, {"--backend": "cpu"}), (0, 1), ranks=2).out

    def judge(self, line):
        """A CUDA candidate becomes the CPU's template."""
        if "--template" in line:
            assert "clustermark_run" in self.start(line).out
            return
        line = [re.sub(r"\.cu$", ".c", word) for word in line]
        self.make_inputs(line)
        line = with_settings(line, {"m": 8, "n": 8, "k": 8, "dtype": "fp32", "cache": "hot"})
        options = {**BRIEF, "--backend": "cpu", "-o": "judged.h5"}
        self.start(with_options(line, options))
        rows = self.start(["show", "judged.h5", "--format", "json"]).rows
        assert {row["status"] for row in rows} == {"ok"}

    def perf(self, line):
        """Where the page shows a refusal, it must be that one."""
        refusal = re.search("^clustermark: .*", self.command.block, re.MULTILINE)
        line = with_options(line, {"--backend": "cpu"})
        if refusal:
            assert refusal[0] in self.start(line, range(1, 256), ranks=2).err
        else:
            assert (
                "busbw"
                in self.start(with_options(line, {"-b": "1M", "-e": "2M", "-n": 2}), ranks=2).out
            )


RUNNERS = {
    **dict.fromkeys(("report", "scaling", "compare", "trace"), Reader.analyse),
    **{
        name: getattr(Reader, name)
        for name in ("run", "check", "submit", "doctor", "judge", "perf")
    },
    "import": Reader.bring_in,
}
