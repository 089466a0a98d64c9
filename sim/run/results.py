"""A study's fits so far, stored or new. New ones reach the store within about a second."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sim.inputs.record import changed
from sim.inputs.sources import short_name
from sim.inputs.versions import stamp, stamp_of
from sim.run.store import SCHEMA, Store
from sim.study import Piece, Row, Study, Trial, digest

SAVE_SECONDS = 1.0
Counts = NDArray[np.int64]  # of replicates, for each trial
Mask = NDArray[np.bool_]
ABSENT, NUMBER, SHARE, FAILED = range(4)  # what a score can be


class Fits(NamedTuple):
    """Rows of the store, with their scores in the order of each trial's."""

    trial: Counts
    table: pa.Table
    values: NDArray[np.float64]
    states: NDArray[np.int8]

    @property
    def replicate(self) -> Counts:
        return np.asarray(self.table["replicate"].to_numpy())

    def take(self, rows: Counts) -> "Fits":
        return Fits(self.trial[rows], self.table.take(rows), self.values[rows], self.states[rows])


class Results:
    def __init__(self, study: Study, store: Store, warn: Callable[[str], None]) -> None:
        self._store, self._trials, sources = store, study.plan.trials, study.plan.sources
        self._keys = np.array([trial.key for trial in self._trials])
        self._codes = np.array([trial.code for trial in self._trials])
        lists: dict[tuple[int, ...], int] = {}
        scores = (tuple(score.identity for score in trial.scores) for trial in self._trials)
        self._list_of = np.array([lists.setdefault(each, len(lists)) for each in scores])
        self._lists = list(lists)
        self._stamps: dict[str, str | None] = {
            short_name(module.file, sources.root): stamp_of(module.source)
            for module in sources.modules.values()
        }
        self._checked: set[tuple[str, str | None]] = set()
        keys = [self._keys, np.array([_first_key(trial) for trial in self._trials])]
        found = store.read(np.concatenate(keys).tolist(), warn, not study.settings.dry_run)
        by_key = np.max([_index(own, found["key"]) for own in keys], axis=0)
        self._earlier = by_key, found["replicate"].to_numpy()
        trial = _index(self._codes, found["code"])
        fresh = (trial >= 0) & _where(found["inputs"], self._is_current)
        fits, scored = self._aligned(trial[fresh], found.filter(fresh))
        scored &= _where(fits.table["scoring"], lambda text: self._is_current(_inputs_of(text)))
        scored |= _where(fits.table["status"], lambda status: status == "diverged")
        # Two runs at once may both have made a fit. The first to store it counts.
        numbers = fits.replicate * len(self._trials) + fits.trial
        kept = np.flatnonzero(fits.table["kept"].to_numpy() & ~np.isin(numbers, numbers[scored]))
        self._unscored = fits.take(kept[np.unique(numbers[kept], return_index=True)[1]])
        self._unscored_numbers = np.unique(numbers[kept])
        done = np.flatnonzero(scored)[np.unique(numbers[scored], return_index=True)[1]]
        self._parts = [fits.take(done)]
        self._unsaved: list[Row] = []
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    def _is_current(self, inputs: str) -> bool:
        return all(self._stamp(name) == old for name, old in json.loads(inputs).items())

    def _stamp(self, name: str) -> str | None:
        if name not in self._stamps:
            self._stamps[name] = stamp(name)
        return self._stamps[name]

    def _aligned(self, trial: Counts, table: pa.Table) -> tuple[Fits, Mask]:
        """Also says which rows have all the scores that their trials want."""
        shape = len(trial), max(map(len, self._lists))
        values, states = np.full(shape, np.nan), np.zeros(shape, np.int8)
        complete = np.ones(len(trial), bool)
        lists = table["values"].combine_chunks()
        given = lists.values.to_numpy(zero_copy_only=False)
        applies = lists.values.is_valid().to_numpy(zero_copy_only=False)
        texts, kind = _distinct(table["scoring"])
        groups = kind * len(self._lists) + self._list_of[trial]
        order = np.argsort(groups, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)[: len(trial)]:
            scoring = json.loads(texts[kind[rows[0]]] or '{"metrics": []}')
            for place, metric in enumerate(self._lists[self._list_of[trial[rows[0]]]]):
                if metric not in scoring["metrics"]:
                    states[rows, place], complete[rows] = FAILED, False
                    continue
                at = lists.offsets.to_numpy()[rows] + scoring["metrics"].index(metric)
                state = np.where(
                    np.isfinite(given[at]), NUMBER + (metric in scoring["shares"]), FAILED
                )
                states[rows, place] = np.where(applies[at], state, ABSENT)
                values[rows, place] = np.where(state == FAILED, np.nan, given[at])
        return Fits(trial, table, values, states), complete

    def fits(self, counts: Counts) -> Fits:
        """Those among the wanted ones that are made, by trial and then by replicate."""
        trial, tables, values, states = zip(*self._parts, strict=True)
        table = pa.concat_tables(each.select([*Row._fields[1:8], "remark"]) for each in tables)
        fits = Fits(np.concatenate(trial), table, np.concatenate(values), np.concatenate(states))
        order = np.lexsort((fits.replicate, fits.trial))
        return fits.take(order[(fits.replicate < counts[fits.trial])[order]])

    def missing(self, counts: Counts) -> Mask:
        """For each replicate and trial, whether that fit is wanted and not yet made and scored."""
        missing = np.arange(counts.max())[:, None] < counts
        for fits in self._parts:
            inside = fits.replicate < len(missing)
            missing[fits.replicate[inside], fits.trial[inside]] = False
        return missing

    def account(self, wanted: int, missing: Mask) -> str:
        def among(trial: Counts, replicate: Counts) -> Mask:
            marked, inside = np.zeros_like(missing), replicate < len(missing)
            marked[replicate[inside], trial[inside]] = True
            return marked & missing

        unscored = among(self._unscored.trial, self._unscored.replicate)
        count, again = int((missing & ~unscored).sum()), int(unscored.sum())
        stale = int((among(*self._earlier) & ~unscored).sum())
        text = f"{wanted:,} fits, {wanted - count:,} reused, {count:,} to compute"
        text += (
            f" ({stale:,} stored but stale: the code, its inputs or the metrics have changed)"
            * (stale > 0)
        )
        return text + f"; {again:,} to score again" * (again > 0)

    def with_estimates(self, piece: Piece) -> Piece:
        """The piece, with the stored rows of those fits that only need scoring."""
        numbers, stored = self._unscored_numbers, []
        for trial in piece.trials if len(numbers) else ():
            number = piece.replicate * len(self._trials) + trial
            if (at := numbers.searchsorted(number)) < len(numbers) and numbers[at] == number:
                (row,) = self._unscored.table.slice(at, 1).to_pylist()
                if (estimates := self._store.estimates(row["shard"])) is not None:
                    fit = Row(trial, *(row[name] for name in Row._fields[1:9]))
                    stored.append(fit._replace(estimate=estimates[row["place"]].as_py()))
        return piece._replace(stored=tuple(stored))

    def add(self, rows: list[Row]) -> None:
        with self._lock:
            self._unsaved += rows
            for inputs, scoring in {(row.inputs, row.scoring) for row in rows} - self._checked:
                self._check(inputs)
                self._check(_inputs_of(scoring))
                self._checked.add((inputs, scoring))
        if self._failure:
            raise self._failure

    def _check(self, inputs: str) -> None:
        """One report must not mix two versions of an input. A cluster's file may be absent here."""
        for name, used in json.loads(inputs).items():
            if self._stamp(name) is None:
                self._stamps[name] = used
            if used is not None and self._stamp(name) != used:
                raise changed(name)

    @contextmanager
    def saving(self) -> Iterator[None]:
        stop = threading.Event()

        def save_regularly() -> None:
            try:
                while not stop.wait(SAVE_SECONDS):
                    self._save()
                self._save()
            except Exception as error:
                self._failure = error

        # The last save is on this thread too, where a second Ctrl-C cannot cut it short.
        saver = threading.Thread(target=save_regularly)
        saver.start()
        try:
            yield
        finally:
            stop.set()
            saver.join()
        if self._failure:
            raise self._failure

    def _save(self) -> None:
        with self._lock:
            rows, self._unsaved = self._unsaved, []
        if rows:
            trial, *columns = map(list, zip(*rows, strict=True))
            kept = [row.estimate is not None for row in rows]
            table = pa.table([self._keys[trial], self._codes[trial], kept, *columns], schema=SCHEMA)
            self._parts.append(self._aligned(np.array(trial), table.drop_columns("estimate"))[0])
            self._store.append(table)


def _first_key(trial: Trial) -> int:
    """The key under which a store of format 1 has this trial."""
    metrics = digest(sorted({score.call.key for score in trial.scores}))
    return digest(trial.cell.key, trial.method.key, trial.solver and vars(trial.solver), metrics)


def _index(known: Counts, column: pa.ChunkedArray) -> Counts:
    return np.asarray(pc.index_in(column, pa.array(known)).fill_null(-1).to_numpy(), np.int64)


def _distinct(column: pa.ChunkedArray) -> tuple[list[Any], Counts]:
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)


def _where(column: pa.ChunkedArray, holds: Callable[[Any], bool]) -> Mask:
    values, places = _distinct(column)
    return np.array([holds(value) for value in values], bool)[places]


def _inputs_of(scoring: str | None) -> str:
    return str(json.loads(scoring)["inputs"]) if scoring else "{}"
