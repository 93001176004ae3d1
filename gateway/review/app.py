"""The review page's addresses. The page's script asks for one item at a time, and posts each verdict."""

import io
import sqlite3
import threading
from collections import Counter
from functools import lru_cache
from itertools import islice
from typing import Any

from flask import Flask, Response, abort, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from pondear.gateway.review import media
from pondear.gateway.review.examples import MOST, Example, Examples
from pondear.gateway.review.items import NO, Evidence, Pile
from pondear.gateway.web.app import new_app, refuse_foreign_hosts, refuse_other_sites
from pondear.node_runtime.errors import PondearError, last_words
from pondear.node_runtime.model.file import BACKGROUND
from pondear.recordings.labels.names import label_key, tidy

TOPS_HZ = (4000, 8000, 12000, 24000)  # of the spectrogram
_LONGEST_NAME = 60  # bytes, as it becomes a folder's

Json = dict[str, Any]


def _species(typed: object, known: list[str]) -> str:
    """A known species in its own spelling, or a new one."""
    if not isinstance(typed, str):
        abort(400, "The verdict does not say what was heard.")
    if typed == NO or typed in known:
        return typed
    name = next((each for each in (*known, BACKGROUND) if label_key(each) == label_key(typed)), tidy(typed))
    if name not in known and not (name.isprintable() and 0 < len(name.encode()) <= _LONGEST_NAME):
        raise PondearError(f"Give the species a name of up to {_LONGEST_NAME} letters.")
    return name


def _refusal(error: Exception) -> tuple[Json, int]:
    if isinstance(error, HTTPException):
        return {"problem": error.description}, error.code or 500
    if isinstance(error, PondearError | OSError):
        return {"problem": last_words(error).removeprefix("pondear: ")}, 409
    if isinstance(error, sqlite3.DatabaseError):
        return {
            "problem": f"The database cannot be used ({error}). If a survey is running, wait for it."
        }, 409
    return {"problem": "The evidence has changed since this page was opened. Reload it."}, 404


class _Views:
    """One request at a time reads or changes the evidence. Sounds and pictures are made outside that."""

    def __init__(self, evidence: Evidence, examples: Examples, title: str) -> None:
        self._evidence, self._examples, self._title = evidence, examples, title
        self._lock = threading.Lock()
        self._excerpt = lru_cache(64)(Example.excerpt)

    def page(self) -> str:
        with self._lock:
            entries = list(self._evidence.entries.values())
        return render_template(
            "review.html",
            title=self._title,
            piles=[
                pile for pile in Pile if pile != Pile.PRESENT or any(each.pile == pile for each in entries)
            ],
            labels=sorted({each.label for each in entries}, key=str.casefold),
            sites=sorted({each.site for each in entries} - {""}, key=str.casefold),
            tops=TOPS_HZ,
        )

    def queue(self) -> Json:
        pile, label, site = (request.args.get(name, "") for name in ("pile", "label", "site"))
        with self._lock:
            ranks = {
                key: entry.rank
                for key, entry in self._evidence.entries.items()
                if entry.pile == pile and label in ("", entry.label) and site in ("", entry.site)
            }
            return {"keys": sorted(ranks, key=ranks.__getitem__), **self._state()}

    def _state(self) -> Json:
        return {
            "counts": Counter(entry.pile for entry in self._evidence.entries.values()),
            "species": self._evidence.species,
            "problems": self._evidence.problems(),
        }

    def item(self) -> Json:
        key = request.args["item"]
        with self._lock:
            item, pile = self._evidence.item(key), self._evidence.entries[key].pile
            return item._asdict() | {
                "clips": [clip._asdict() for clip in item.clips],
                "pile": pile,
                **self._state(),
            }

    def verdict(self) -> Json:
        key = request.args["item"]
        with self._lock:
            if request.method == "DELETE":
                self._evidence.withdraw(key)
            else:
                heard = _species(request.json, self._evidence.species)
                self._evidence.judge(key, request.args["clip"], heard)
        return self.item()

    def _asked_for(self) -> Example | None:
        """The clip, or with `example` a typical call to compare it with. That number goes round."""
        key, number = request.args["item"], request.args.get("example", type=int)
        with self._lock:
            clip = self._evidence.audio(key, request.args["clip"])
            if number is None:
                return Example("", clip)
            found = self._examples.of(self._evidence.entries[key].label, clip)
            some = list(islice(found, number % MOST + 1))
        return some[number % MOST % len(some)] if some else None

    def excerpt(self) -> Json:
        if (example := self._asked_for()) is None:
            return {"problem": "There is no typical call yet. Confirm a clip, or start with --examples DATA."}
        excerpt = self._excerpt(example)
        return {"origin": example.origin, "seconds": excerpt.seconds, "call": excerpt.call}

    def sound(self) -> Response:
        excerpt = self._excerpt(self._asked_for() or abort(404))
        return send_file(io.BytesIO(media.sound(excerpt)), "audio/wav")

    def spectrogram(self) -> Response:
        excerpt, top_hz = self._excerpt(self._asked_for() or abort(404)), request.args.get("top", type=int)
        return Response(
            media.spectrogram(excerpt, top_hz if top_hz in TOPS_HZ else 8000), mimetype="image/png"
        )


def create_app(evidence: Evidence, examples: Examples, title: str) -> Flask:
    app, views = new_app(__name__), _Views(evidence, examples, title)
    app.before_request(refuse_foreign_hosts)
    app.before_request(refuse_other_sites)
    for kind in (HTTPException, PondearError, OSError, sqlite3.DatabaseError, KeyError):
        app.register_error_handler(kind, _refusal)
    app.add_url_rule("/", view_func=views.page)
    app.add_url_rule("/verdict", view_func=views.verdict, methods=["PUT", "DELETE"])
    for view in (views.queue, views.item, views.excerpt, views.sound, views.spectrogram):
        app.add_url_rule(f"/{view.__name__}", view_func=view)
    return app
