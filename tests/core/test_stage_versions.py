import sys
from pathlib import Path

import webtext
from webtext.demo import write_demo
from webtext.pipeline import graph
from webtext.pipeline.build import open_recipe
from webtext.pipeline.engine.run import Executor, Run

PACKAGE = Path(webtext.__file__).parent
# These move bytes or hold settings, and the settings are hashed as arguments.
WITHOUT_EFFECT = ("storage.py", "jit.py", "settings.py", "engine/run.py", "engine/tasks.py", "sources/http.py")


class Tracer(Executor):
    def __init__(self):
        self.unlisted = set()

    def run(self, phase):
        called = set()

        def note(frame, event, argument):
            if event == "call" and frame.f_code.co_name != "<module>":
                called.add(frame.f_code.co_filename)

        sys.setprofile(note)
        try:
            super().run(phase)
        finally:
            sys.setprofile(None)
        ours = {Path(name) for name in called if name.startswith(str(PACKAGE)) and not name.endswith(WITHOUT_EFFECT)}
        self.unlisted |= {
            (phase.stage.name, str(path.relative_to(PACKAGE))) for path in ours - set(phase.stage.files())
        }


def test_each_stage_lists_all_the_code_that_its_tasks_run(tmp_path):
    """Otherwise an upgrade could leave stale results."""
    (tmp_path / "blocked.txt").write_text("stub.example\n")
    overrides = ["blocklists=blocked.txt", "tokenizer={train: 300}", "shards.format=megatron"]
    recipe, folder = open_recipe(write_demo(tmp_path), overrides=overrides)
    graph.build_corpus(
        Run(*open_recipe(tmp_path / "recipe.yaml", tmp_path / "warm", overrides))
    )  # tracing numba is slow
    run = Run(recipe, folder, Tracer())
    graph.build_corpus(run)
    assert sorted(run.executor.unlisted) == []
