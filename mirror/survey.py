"""From the target's sources to its spec."""

import ast
from pathlib import Path

from ouroboros import metrics, source
from ouroboros.records import Baseline, Unit, Version
from ouroboros.spec import FunctionSpec, Hotspot, ModuleSpec, Spec
from ouroboros.target import Target


def survey(target: Target, version: Version, baseline: Baseline | None) -> Spec:
    modules, skipped = [], {}
    covering = baseline.covering if baseline else {}
    for path in target.sources(version):
        code = target.clone.read(version, path) or b""
        try:
            functions = tuple(
                FunctionSpec(
                    unit=Unit(path=path, qualname=name),
                    signature=f"({ast.unparse(function.node.args)})",
                    public=not source.is_private(function.node.name),
                    size=metrics.measure(ast.unparse(function.node)),
                    tests=covering.get(f"{path}::{name}", ()),
                )
                for name, function in source.functions(source.parse(code)).items()
            )
            name, size = target.layout.module_name(path), metrics.measure(code)
            modules.append(ModuleSpec(path=path, name=name, size=size, functions=functions))
        except source.Unreadable as error:
            skipped[path] = str(error)
    hotspots = [
        Hotspot(unit=function.unit, score=metrics.cost(function.size))
        for module in modules
        for function in module.functions
        if (function.tests or not baseline) and (function.size.cognitive or function.size.sloc > 3)
    ]
    hotspots.sort(key=lambda hotspot: -hotspot.score)
    return Spec(modules=tuple(modules), hotspots=tuple(hotspots), skipped=skipped)


def write_spec(spec: Spec, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["<!-- Written by `ouroboros mirror`. -->", "# Specification"]
    for module in spec.modules:
        lines += ["", f"## `{module.name}`", ""]
        lines += [f"- `{f.unit.qualname}{f.signature}`" for f in module.functions if f.public]
    (folder / "SPEC.md").write_text("\n".join(lines) + "\n")
    (folder / "spec.json").write_text(spec.model_dump_json())
