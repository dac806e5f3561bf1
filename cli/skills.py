"""`ouroboros skills`. It needs no repository, as skills are written outside of one."""

from dataclasses import replace

from cli.common import DONE, HERE, NO, Answer, Config, Repo
from forge.skills.loader import folders_of, skills_of
from mirror.snapshot import root_of
from ouroboros import wording
from ouroboros.report.blocks import Block, Paragraph, Section, Table
from ouroboros.settings import load_settings

JSON_KEYS = ("name", "kind", "origin", "requires", "examples", "problem")


def list_skills(repo: Repo = HERE, config: Config = None) -> Answer:
    """List the skills that this target can see. This is the default."""
    return replace(check(repo, config), status=DONE)


def check(repo: Repo = HERE, config: Config = None) -> Answer:
    """Run each skill's examples and follow its dependencies. Exit 1 if one is broken."""
    settings = load_settings(root_of(repo), config)
    skills, folders = skills_of(settings, quiet=True), folders_of(settings)
    listed = [{key: getattr(skill, key) for key in JSON_KEYS} for skill in skills.found]
    rows = [
        ("ok", skill.name, skill.kind, wording.count(skill.examples, "example"), skill.origin)
        for skill in skills.sound
    ]
    blocks: list[Block] = [Table(rows=rows)]
    blocks += (
        Section(f"set aside: {skill.name} ({skill.origin})", [Paragraph(skill.problem)], "fails")
        for skill in skills.found
    )
    if not skills.found:
        places = " or ".join(map(str, folders))
        blocks.append(Paragraph(f"There are no skills. Drop a .py or .md file in {places}."))
    return Answer({"folders": folders, "skills": listed}, blocks, NO if skills.set_aside else DONE)


COMMANDS = {"list": list_skills, "check": check}
