"""Real projects as their maintainers have them: a git checkout with a .venv."""

import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    needs: tuple[str, ...] = ()
    """What its suite needs besides pytest."""
    pytest_args: tuple[str, ...] = ()


def run(*command: object, cwd: Path) -> None:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[:3]} failed:\n{done.stdout}{done.stderr}")


def git(repo: Path, *arguments: object) -> None:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=b@example.invalid")
    run("git", *identity, "-c", "gc.auto=0", *arguments, cwd=repo)


def check_out(project: Project, folder: Path, *extra: str) -> Path:
    """From its source distribution. A checkout that is in `folder` already is used as it is."""
    repo, uv = folder / project.name, find_uv_bin()
    if repo.exists():
        return repo
    with tempfile.TemporaryDirectory(dir=folder) as name:
        download = ("pip", "download", "--no-deps", "--no-binary", project.name)
        run(sys.executable, "-m", *download, f"{project.name}=={project.version}", cwd=Path(name))
        with tarfile.open(next(Path(name).glob("*.tar.gz"))) as archive:
            archive.extractall(name, filter="data")
        next(path for path in Path(name).iterdir() if path.is_dir()).rename(repo)
    git(repo, "init", "--initial-branch=main")
    (repo / ".git/info/exclude").write_text(".venv\n*.egg-info\n__pycache__\n")
    git(repo, "add", "--all")
    git(repo, "commit", "--message", "Start")
    git(repo, "tag", f"v{project.version}")
    run(uv, "venv", "--no-project", "--python", sys.executable, cwd=repo)
    wanted = ("--compile-bytecode", "--editable", ".", "pytest", *project.needs, *extra)
    run(uv, "pip", "install", "--python", ".venv", *wanted, cwd=repo)
    return repo
