import json
from dataclasses import replace

import pytest

from pondear.api import PondearError, load_model
from pondear.node_runtime.model.about import About, Species, credits_text
from pondear.node_runtime.model.names import NameMatcher

FROGS = load_model("us-frogs")
WAYS = {
    "wood-frog": "Lithobates sylvaticus; rana sylvatica; L. sylvaticus; R.sylvatica; Boreorana sylvatica; "
    "Lithobates sylvaticus (LeConte, 1825); Rana (Lithobates) sylvatica; lithobates_sylvaticus; WOOD FROGS; "
    "Frog, Wood; Grenouille des bois (Lithobates sylvaticus); *Lithobates sylvaticus*; Wood\u00a0Frog",
    "gray-treefrog-complex": "Gray Treefrog; Grey Tree Frog; Cope\u2019s gray tree-frog; Hyla versicolor; "
    "Dryophytes chrysoscelis; Hyla chrysoscelis/versicolor",
    "american-bullfrog": "Bullfrog; Bull frog; Rana catesbeiana; Aquarana catesbeiana",
    "eastern-narrowmouth-toad": "Eastern Narrow-mouthed Toad; eastern narrowmouth toad",
    "green-frog": "Green Frog; Lithobates clamitans melanota; Bronze Frog",
    "green-treefrog": "Green Tree Frog; Hyla cinerea; H. cinerea",
    "coastal-plains-leopard-frog": "Southern Leopard Frog; Lithobates sphenocephalus utricularius",
    "eastern-spadefoot": "Scaphiopus holbrooki",
}


@pytest.mark.parametrize("label", WAYS)
def test_a_class_is_found_by_any_of_its_names(label):
    assert {name: FROGS.matcher.find(name) for name in WAYS[label].split("; ")} == dict.fromkeys(
        WAYS[label].split("; "), label
    )


@pytest.mark.parametrize(
    "name",
    [
        *("Northern Leopard Frog", "Lithobates pipiens", "Acris gryllus", "Southern Cricket Frog"),
        *("Lithobates", "Hyla sp.", "frog", "Ardea cinerea", "Southern Toad", "background", "", "?"),
    ],
)
def test_another_species_is_never_taken_for_a_class(name):
    assert FROGS.matcher.find(name) is None


def test_a_name_of_two_classes_is_not_guessed():
    both = Species(common=("Green Frog",))
    matcher = NameMatcher(["edible", "bronze"], {"edible": both, "bronze": both})
    assert (matcher.find("green frog"), matcher.suggest("green frog")) == (None, ["edible", "bronze"])


def test_labels_in_other_scripts_stay_apart():
    labels = ["アマガエル", "アマカエル", "मेंढक", "मढक", "+", "-"]
    assert [NameMatcher(labels).find(f" {label} ") for label in labels] == labels


def test_thresholds_take_any_name():
    tuned = FROGS.with_thresholds({"Rana sylvatica": 0.123})
    assert tuned.decision.thresholds[FROGS.labels.index("wood-frog")] == 0.123
    assert tuned.about == FROGS.about


def test_every_shipped_frog_has_its_names_and_the_model_its_credits():
    assert all(FROGS.about.species[label].scientific for label in FROGS.matcher.labels)
    assert FROGS.about.species["fowlers-toad"].common[0] == "Fowler's Toad"
    assert "background" not in FROGS.about.species
    assert FROGS.about.licence == "CC BY-NC-SA 4.0"
    assert all(part in credits_text(FROGS.about) for part in ("Acris crepitans", "Ty Smith", "Sue Riffe"))


def test_names_are_stored_and_leave_the_id_alone(tmp_path):
    FROGS.save(tmp_path / "named")
    replace(FROGS, about=About()).save(tmp_path / "bare")
    named, bare = load_model(tmp_path / "named"), load_model(tmp_path / "bare")
    assert (named.about, bare.about, named.id) == (FROGS.about, About(), bare.id)


def test_a_later_field_is_passed_over_and_a_damaged_one_is_refused(tmp_path):
    FROGS.save(path := tmp_path / "model")
    document = json.loads(path.read_text())
    document["about"] |= {"later": 1, "credits": [{"credit": "A", "urls": ["javascript:x", "https://a.b/1"]}]}
    path.write_text(json.dumps(document))
    assert load_model(path).about.credits[0].urls == ("https://a.b/1",)
    document["about"]["species"]["wood-frog"]["common"] = "Wood Frog"
    path.write_text(json.dumps(document))
    with pytest.raises(PondearError, match="damaged"):
        load_model(path)
