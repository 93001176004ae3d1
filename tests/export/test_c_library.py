import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.api import export
from pondear.export.toolchain import WARNINGS
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.model.file import Scaling


@pytest.fixture(scope="module")
def link(model, run, tmp_path_factory):
    """Builds a program from sources. Those that every export has alike are compiled only once."""
    first = export(model, "c", tmp_path_factory.mktemp("c"))
    own = ("example.c", "pondear_model.c", "pondear_board.c")
    common = [source for source in first.glob("*.c") if source.name not in own]
    run("gcc", *WARNINGS, "-O1", "-c", *common, cwd=first)
    objects = {source.read_bytes(): source.with_suffix(".o") for source in common}

    def link(program, sources, *flags):
        files = [objects.get(source.read_bytes(), source) for source in sources]
        run("gcc", *WARNINGS, "-O1", *flags, *files, "-o", program)
        return program

    return link


@pytest.fixture
def build(link, tmp_path):
    return lambda model: link(tmp_path / "example", export(model, "c", tmp_path).glob("*.c"))


def printed(model, events):
    return [
        f"{e.start / 16000:.3f}\t{e.end / 16000:.3f}\t{e.confidence:.3f}\t{model.labels[e.label]}"
        for e in events
        if e.accepted
    ]


def test_the_example_gives_the_hosts_detections(model, chorus, events, build, run):
    program, heard = build(model), events(model, chorus)
    assert len({event.label for event in heard}) > 3
    assert run(program, input=chorus.tobytes()).decode().splitlines() == printed(model, heard)
    refusal = subprocess.run([program], input=b"RIFF" + bytes(4000), capture_output=True)
    assert refusal.returncode == 1 and b"-ar 16000" in refusal.stderr


def test_the_example_of_the_first_release_gets_further_labels(several, chorus, link, run, tmp_path):
    folder = export(several, "c", tmp_path)
    shutil.copyfile(Path(__file__).parents[1] / "stored/example-1.c", folder / "example.c")
    link(folder / "example", folder.glob("*.c"))
    heard = printed(several, Stream(several).push(chorus))
    assert len({line.split()[0] for line in heard}) < len(heard)
    assert run(folder / "example", input=chorus.tobytes()).decode().splitlines()[: len(heard)] == heard


def test_a_table_model_takes_the_tables_own_numbers(make_model, model, data, build, run):
    table = np.loadtxt(next((data / "anuran").glob("*.csv")), delimiter=",", skiprows=1, usecols=range(22))[
        ::20
    ]
    centre, gain = table.mean(axis=0), 50 / table.std(axis=0)
    scaling = Scaling(tuple(centre.tolist()), tuple(gain.tolist()), tuple(f'*/ "{n}"' for n in range(22)))
    model = replace(make_model(model.labels, inputs=22), scaling=scaling)
    inputs = np.clip(np.floor((table - centre) * gain + 0.5), -128, 127).astype(np.int8)
    judged = [Stream(model).judge_inputs(row.tobytes()) for row in inputs]
    program = build(model)
    for between, end in ((",", "\n"), (", ", "\r\n"), ("\t", " \n\n")):
        text = end.join(between.join(map(repr, row)) for row in table.tolist())
        assert run(program, input=text.encode()).decode().splitlines() == [
            f"{event.confidence:.3f}\t{model.labels[event.label]}" for event in judged
        ]
    for bad in ("a,b\n", "1," * 20 + "1\n" + "1\n", "1," * 22 + "1\n", "nan," * 21 + "1\n"):
        refusal = subprocess.run([program], input=bad, capture_output=True, text=True)
        assert (refusal.returncode, refusal.stdout) == (1, "") and "22 numbers" in refusal.stderr


def assert_gives_every_label(program, several, chorus, events, run):
    heard = events(several, chorus)
    assert len({event.start for event in heard}) < len(heard)
    assert run(program, input=chorus.tobytes()).decode().splitlines() == printed(several, heard)


@pytest.fixture
def app(several, tmp_path):
    """A user's project, with the export in a folder of its own."""
    (export(several, "c", tmp_path / "pondear") / "example.c").rename(tmp_path / "main.c")
    return tmp_path


def test_it_is_a_cmake_library(app, several, chorus, events, run):
    (app / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_subdirectory(pondear)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE pondear::pondear)\n"
    )
    run("cmake", "-S", app, "-B", app / "build")
    run("cmake", "--build", app / "build")
    assert_gives_every_label(app / "build/app", several, chorus, events, run)


# What each framework offers to a library's CMakeLists.txt, after its maker's own definitions.
# These write down the sources and the include folders that they are given.
FRAMEWORKS = {
    "esp-idf": """
        set(ESP_PLATFORM 1)
        function(idf_component_register)
            cmake_parse_arguments(_ "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
            file(WRITE sources "${__SRCS}")
            file(WRITE includes "${__INCLUDE_DIRS}")
        endfunction()""",
    "zephyr": """
        set(CONFIG_PONDEAR y)
        macro(zephyr_library_named name)
            set(ZEPHYR_CURRENT_LIBRARY ${name})
        endmacro()
        function(zephyr_library_sources)
            if(ZEPHYR_CURRENT_LIBRARY)
                file(WRITE sources "${ARGN}")
            endif()
        endfunction()
        function(zephyr_include_directories)
            file(WRITE includes "${ARGN}")
        endfunction()""",
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_gives_a_framework_all_that_a_program_needs(app, link, several, chorus, events, run, framework):
    (app / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.13)\nproject(app NONE)\n{FRAMEWORKS[framework]}\n"
        "add_subdirectory(pondear)\n"
    )
    run("cmake", "-S", app, "-B", app / "build")
    sources, includes = (
        [app / "pondear" / name for name in (app / "pondear" / listing).read_text().split(";")]
        for listing in ("sources", "includes")
    )
    program = link(app / "app", [app / "main.c", *sources], *(f"-I{folder}" for folder in includes))
    assert_gives_every_label(program, several, chorus, events, run)
