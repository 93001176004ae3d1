import pytest

from pondear.api import PondearError
from pondear.survey.cards.species import read_species

LABELS = ["fowlers-toad", "green-frog", "green-treefrog", "spring-peeper"]


@pytest.fixture
def read(tmp_path):
    def read(text, said=None):
        (tmp_path / "species.txt").write_text(text, encoding="utf-8")
        return read_species(tmp_path / "species.txt", LABELS, pytest.fail if said is None else said.append)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "fowlers-toad\nspring-peeper",
        "\ufeffSpecies\r\n\r\n Spring Peeper \r\nFowler's Toad\r\n# green-frog\r\n",
        "spring_peeper, FOWLERS TOAD",
        'id;Common name;Genus\n1;"Fowler\u2019s toad";Anaxyrus\n;;\n2;spring peeper;Pseudacris\n',
        "Anaxyrus fowleri_Fowler's Toad\nPseudacris crucifer_Spring Peeper\n",
    ],
)
def test_a_list_as_people_write_it(read, text):
    assert read(text) == ["fowlers-toad", "spring-peeper"]


def test_a_species_that_the_model_lacks_is_named(read):
    said = []
    assert read("Mink frog\nGreen frog\n", said) == ["green-frog"]
    assert 'has no "Mink frog"' in said[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [("green-frog\nspring-peper", 'line 2.*Write "spring-peeper"'), ("owl", "names none")],
)
def test_a_slip_is_refused(read, text, message):
    with pytest.raises(PondearError, match=message):
        read(text)


def test_the_limit_is_remembered_until_it_is_lifted(survey, record, tmp_path):
    record("cards/20260412_210000.WAV")
    (tmp_path / "region.txt").write_text("Toad")
    for species, labels in ((None, 3), (tmp_path / "region.txt", 1), (None, 1), ("all", 3)):
        survey(species=species)
        assert len(survey.rows()) == len(list((survey.out / "occupancy").glob("*.effort.csv"))) == labels
