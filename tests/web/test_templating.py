import tempfile

import jinja2

from pondear.web import templating


def test_compiled_templates_are_not_read_from_a_folder_that_was_replaced(tmp_path, monkeypatch):
    """A system clears old temporary files while a gateway runs, and anyone may then take the folder's name."""

    def environment():
        return templating.configure(jinja2.Environment(loader=jinja2.DictLoader({"page": "ours"})))

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    running, other = environment(), environment()
    bucket = other.bytecode_cache.get_bucket(other, "page", None, "ours")
    bucket.code = other.compile("theirs", "page")
    other.bytecode_cache.set_bucket(bucket)
    assert environment().get_template("page").render() == "theirs"  # so the cache is in use
    (folder,) = tmp_path.iterdir()
    folder.symlink_to(folder.rename(tmp_path / "theirs"))
    assert running.get_template("page").render() == "ours"
