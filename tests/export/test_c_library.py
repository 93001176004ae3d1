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
def build(run, tmp_path_factory):
    def build(model):
        folder = export(model, "c", tmp_path_factory.mktemp("c"))
        run("gcc", *WARNINGS, "-O1", *folder.glob("*.c"), "-o", folder / "example")
        return folder / "example"

    return build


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


def test_the_example_of_the_first_release_gets_further_labels(several, chorus, run, tmp_path):
    folder = export(several, "c", tmp_path)
    shutil.copyfile(Path(__file__).parents[1] / "stored/example-1.c", folder / "example.c")
    run("gcc", *WARNINGS, *folder.glob("*.c"), "-o", folder / "example")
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


# What each build offers to a library's CMakeLists.txt, after its maker's own definitions.
BUILDS = {
    "cmake": "add_subdirectory(pondear)\nset(library pondear::pondear)",
    "esp-idf": """
        set(ESP_PLATFORM 1)
        function(idf_component_register)
            cmake_parse_arguments(_ "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
            add_library(component STATIC ${__SRCS})
            target_include_directories(component PUBLIC ${__INCLUDE_DIRS})
        endfunction()
        add_subdirectory(pondear)
        set(library component)""",
    "zephyr": """
        set(CONFIG_PONDEAR y)
        add_library(zephyr_interface INTERFACE)
        macro(zephyr_library_named name)
            set(ZEPHYR_CURRENT_LIBRARY ${name})
            add_library(${name} STATIC "")
            target_link_libraries(${name} PUBLIC zephyr_interface)
        endmacro()
        function(zephyr_library_sources)
            target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
        endfunction()
        function(zephyr_include_directories)
            target_include_directories(zephyr_interface INTERFACE ${ARGN})
        endfunction()
        add_subdirectory(pondear)
        set(library pondear)""",
}


@pytest.mark.parametrize("kind", BUILDS)
def test_it_is_a_library_that_gives_every_label_of_an_event(several, chorus, events, run, tmp_path, kind):
    (export(several, "c", tmp_path / "pondear") / "example.c").rename(tmp_path / "main.c")
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.13)\nproject(app C)\n{BUILDS[kind]}\n"
        "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE ${library})\n"
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    heard = events(several, chorus)
    assert len({event.start for event in heard}) < len(heard)
    assert run(tmp_path / "build/app", input=chorus.tobytes()).decode().splitlines() == printed(
        several, heard
    )
