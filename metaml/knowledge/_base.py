"""The knowledge base: the results on earlier datasets, and its file format."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from importlib.resources import as_file, files
from numbers import Integral
from typing import Any

import numpy as np

from metaml._core.schema import RECORD_TYPES
from metaml._core.serialization import FileFormat, PathLike
from metaml._core.trials import Task
from metaml.knowledge._dataset_record import PastTable
from metaml.knowledge._similarity import compute_dataset_distances
from metaml.knowledge._targets import check_task

logger = logging.getLogger("metaml")

FORMAT = FileFormat("metaml knowledge base")
TABLE_ATTRIBUTES = RECORD_TYPES["PastTable"].attribute_names
DEFAULT_BASE_FILES: dict[Task, str] = {
    "classification": "default.metaml-kb",
    "regression": "default_regression.metaml-kb",
}
# The key under which a file stores each task's meta-feature weights.
RELEVANCE_KEYS: dict[Task, str] = {
    "classification": "relevance",
    "regression": "regression_relevance",
}


class KnowledgeBase:
    """Past tables, with each candidate's loss and training time on them.

    It may hold classification and regression tables, and a fit uses those of its own task.
    ``len()`` counts the tables. Nothing is written to disk except by `save`.

    Parameters
    ----------
    tables : iterable of PastTable, optional
        The oldest first. By default the base is empty.
    max_tables : int or None, default=None
        Above this count, the tables most similar to newer ones are evicted. It is saved.
    relevance : dict of str to float, optional
        The weight of each meta-feature in the distance between tables; by default, that of the
        shipped base. It applies to regression if all `tables` do, and otherwise to classification.
    """

    def __init__(
        self,
        tables: Iterable[PastTable] = (),
        max_tables: int | None = None,
        relevance: Mapping[str, float] | None = None,
    ) -> None:
        tables = list(tables)
        self.tables: list[PastTable] = []
        self.max_tables = max_tables
        self._relevance_by_task: dict[Task, dict[str, float]] = {}
        self.set_relevance(_get_main_task(tables), relevance or {})
        # Every table ever added, so that `save` can distinguish new tables from evicted ones.
        self._seen_identities: set[tuple[str, bytes, bool]] = set()
        # For each path, the value of `_seen_identities` at the last load or save.
        self._identities_by_path: dict[str, set[tuple[str, bytes, bool]]] = {}
        self._add_tables(tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        return f"KnowledgeBase({len(self)} tables)"

    def __sklearn_clone__(self) -> "KnowledgeBase":
        return self._copy_with_tables(self.tables)

    @property
    def relevance(self) -> dict[str, float]:
        """The weight of each meta-feature in the distance between tables.

        It is that of regression if all tables are regression tables, and otherwise that of
        classification.
        """
        return self.get_relevance(_get_main_task(self.tables))

    def get_relevance(self, task: Task) -> dict[str, float]:
        """Return the weight of each meta-feature in the distance between tables of `task`."""
        relevance = self._relevance_by_task.get(check_task(task))
        return relevance or _load_default_base(task)._relevance_by_task[task]

    def set_relevance(self, task: Task, relevance: Mapping[str, float]) -> None:
        """Set the meta-feature weights of `task`. Empty weights mean those of the shipped base."""
        self._relevance_by_task.pop(check_task(task), None)
        if relevance:
            self._relevance_by_task[task] = dict(relevance)

    def get_tables(self, task: Task) -> list[PastTable]:
        """Return the tables of `task`, the oldest first."""
        task = check_task(task)
        return [table for table in self.tables if table.task == task]

    @classmethod
    def default(cls, task: Task = "classification") -> "KnowledgeBase":
        """The base that ships with metaml for `task`, "classification" or "regression"."""
        base = _load_default_base(check_task(task))
        return base._copy_with_tables(base.tables)

    @classmethod
    def load(cls, path: PathLike) -> "KnowledgeBase":
        """Read a base that `save` wrote. No code from the file is executed."""
        content = FORMAT.read(path)
        candidates = content.pop("candidates")
        tables = []
        for stored in content.pop("tables"):
            stored["candidates"] = [candidates[index] for index in stored["candidates"]]
            tables.append(PastTable(**{TABLE_ATTRIBUTES[name]: stored[name] for name in stored}))
        base = cls(max_tables=content["max_tables"])
        for task, key in RELEVANCE_KEYS.items():
            base.set_relevance(task, content.get(key, {}))
        base._add_tables(tables)
        base._identities_by_path[os.path.realpath(path)] = set(base._seen_identities)
        return base

    def save(self, path: PathLike) -> None:
        """Write the base, after merging the tables that other writers have added to the file."""
        with create_file_lock(path):
            if os.path.exists(path) and os.path.getsize(path):
                on_disk = self.load(path)
                stored = self._identities_by_path.get(os.path.realpath(path))
                if stored is None:  # this base was not loaded from the file, whose settings win
                    self.max_tables = on_disk.max_tables
                    self._relevance_by_task |= on_disk._relevance_by_task
                added = [t for t in on_disk.tables if t.identity not in self._seen_identities]
                unsaved = [t for t in self.tables if t.identity not in (stored or ())]
                self._add_tables([*added, *unsaved])
            self.overwrite(path)

    def overwrite(self, path: PathLike) -> None:
        """Replace the file with exactly this base."""
        # Tables share most candidates, so each is stored once.
        candidates_by_key = {c.key: c for table in self.tables for c in table.candidates}
        index_by_key = {key: index for index, key in enumerate(candidates_by_key)}
        tables = [
            {name: getattr(table, attribute) for name, attribute in TABLE_ATTRIBUTES.items()}
            | {"candidates": np.array([index_by_key[c.key] for c in table.candidates], "i4")}
            for table in self.tables
        ]
        settings = {"max_tables": self.max_tables} | {
            key: self._relevance_by_task.get(task, {}) for task, key in RELEVANCE_KEYS.items()
        }
        candidates = list(candidates_by_key.values())
        FORMAT.write(path, {"candidates": candidates, "tables": tables, **settings})
        self._identities_by_path[os.path.realpath(path)] = set(self._seen_identities)

    def remember(self, model: Any, name: str | None = None, *, weights: bool = False) -> None:
        """Add the results of a fitted `MetaAutoClassifier` or `MetaAutoRegressor`.

        Parameters
        ----------
        model : MetaAutoClassifier or MetaAutoRegressor
        name : str, optional
            Replaces the table of that name and task. By default a unique name is generated.
        weights : bool, default=False
            Keep the ensemble too, for later fits with ``warm_start=True`` on the same columns.
            The model must have been fitted with ``warm_start=True``.
        """
        if not hasattr(type(model), "_fitted"):
            raise TypeError(
                f"remember takes a fitted MetaAutoClassifier or MetaAutoRegressor, got {model!r}."
            )
        result = model._fitted
        if weights and result.training_row_hashes is None:
            raise ValueError(
                "weights=True needs the hashes of the training rows. "
                "Fit the model with warm_start=True, or omit weights=True."
            )
        name = name or f"fit {hashlib.sha256(result.dataset_record.losses).hexdigest()[:8]}"
        stored_model = result if weights else None
        self._add_tables(
            [replace(result.dataset_record, name=name, family=name, model=stored_model)]
        )

    def merge(self, other: "KnowledgeBase") -> "KnowledgeBase":
        """Return a new base with the tables of both. For equal name and task, `other` wins."""
        return self._copy_with_tables([*self.tables, *other.tables])

    def without(self, family: str) -> "KnowledgeBase":
        """Return a copy without the tables of `family`. A remembered fit is its own family."""
        return self._copy_with_tables(table for table in self.tables if table.family != family)

    def _copy_with_tables(self, tables: Iterable[PastTable]) -> "KnowledgeBase":
        copy = KnowledgeBase(max_tables=self.max_tables)
        copy._relevance_by_task = {t: dict(r) for t, r in self._relevance_by_task.items()}
        copy._add_tables(tables)
        copy._seen_identities |= self._seen_identities
        copy._identities_by_path |= self._identities_by_path
        return copy

    def _add_tables(self, tables: Iterable[PastTable]) -> None:
        max_tables = self.max_tables
        if max_tables is not None and not (isinstance(max_tables, Integral) and max_tables > 0):
            raise ValueError(f"max_tables must be a positive integer or None, got {max_tables!r}.")
        by_name = {(table.task, table.name): table for table in self.tables}
        for table in tables:
            by_name.pop((table.task, table.name), None)
            by_name[table.task, table.name] = table
            self._seen_identities.add(table.identity)
        self.tables = list(by_name.values())
        if max_tables and len(self.tables) > max_tables:
            self.tables = self._select_tables_to_keep(max_tables)

    def _select_tables_to_keep(self, count: int) -> list[PastTable]:
        """Keep `count` tables, by distance to the nearest newer one and by number of candidates."""
        utilities = []
        for index, table in enumerate(self.tables):
            newer = [other for other in self.tables[index + 1 :] if other.task == table.task]
            relevance = self.get_relevance(table.task)
            distances = compute_dataset_distances(newer, table.meta_features, relevance)
            utilities.append(distances.min(initial=np.inf) * np.log1p(len(table.candidates)))
        return [self.tables[i] for i in np.sort(np.argsort(utilities, kind="stable")[-count:])]


def create_file_lock(path: PathLike) -> AbstractContextManager[object]:
    """Return the lock for updates of `path`. All symbolic links to one file share its lock."""
    from filelock import FileLock

    return FileLock(f"{os.path.realpath(path)}.lock")


def _get_main_task(tables: Iterable[PastTable]) -> Task:
    return "regression" if {table.task for table in tables} == {"regression"} else "classification"


def resolve_knowledge_base(option: Any, task: Task = "classification") -> KnowledgeBase:
    """Return the base that the `knowledge_base` option means in a fit of `task`."""
    if option is None:
        return KnowledgeBase()
    if not isinstance(option, str | os.PathLike | KnowledgeBase):
        raise ValueError(
            f"knowledge_base must be 'default', a path, a KnowledgeBase or None, got {option!r}."
        )
    if option == "default":
        return _load_default_base(task)
    base = option if isinstance(option, KnowledgeBase) else KnowledgeBase.load(option)
    if len(base) and not base.get_tables(task):
        logger.warning(
            "knowledge_base has no %s table, so the search starts cold. "
            "Merge it with KnowledgeBase.default(%r).",
            task,
            task,
        )
    return base


@cache
def get_default_candidate_keys(task: Task) -> frozenset[str]:
    """Return the keys of the shipped base's candidates, which all are in the built-in spaces."""
    return frozenset(c.key for table in _load_default_base(task).tables for c in table.candidates)


@cache
def _load_default_base(task: Task) -> KnowledgeBase:
    with as_file(files(__package__) / DEFAULT_BASE_FILES[task]) as path:
        return KnowledgeBase.load(path)
