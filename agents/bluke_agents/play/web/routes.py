"""The API that the playing page calls."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field

from bluke_agents.play.sitting import PERSON, Sitting, only_record
from bluke_agents.play.web.frames import Json, opinion, table_state
from bluke_agents.play.web.guards import MAX_BODY_BYTES, MAX_RECORD_BYTES
from bluke_agents.play.web.labels import card_label
from bluke_agents.play.web.roster import Roster
from bluke_agents.play.web.store import Store
from bluke_agents.players.seating import MatchSeats
from bluke_env import BlukeError, Game
from bluke_env.engine.actions import NUM_ACTIONS
from bluke_env.rules import STANDARD_HAND_SIZES
from bluke_env.text.table import YOU, display_names


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewTable(_Form):
    opponents: list[str] = Field(min_length=1, max_length=3)
    hand_sizes: list[int] = Field(default=list(STANDARD_HAND_SIZES))
    name: str = Field(default="", max_length=40)


class PlayedMove(_Form):
    turn: int  # how many moves the page has seen, so that a repeated request is not played twice
    action: int = Field(ge=0, lt=NUM_ACTIONS)


def table_routes(roster: Roster, store: Store) -> APIRouter:
    routes = APIRouter()
    one_at_a_time = roster.one_at_a_time
    seats: dict[str, MatchSeats] = {}  # of the open tables: an agent's memory is not in their files

    def load(table: str) -> Sitting:
        sitting = Sitting.load(store.path(table), roster.find)
        if not sitting.game.is_over:
            sitting.seats = seats.setdefault(table, sitting.seats)
        return sitting

    def save(table: str, sitting: Sitting) -> None:
        store.save(table, sitting)
        seats[table] = sitting.seats
        if sitting.game.is_over:
            seats.pop(table).clear()

    @routes.get("/agents")
    def agents() -> Json:
        return {
            "agents": roster.names,
            "adviser": roster.adviser_name,
            "about": roster.about(),
            "judge": roster.judge_name,
            "critics": roster.critics(),
            "limits": {"request": MAX_BODY_BYTES, "record": MAX_RECORD_BYTES},
        }

    @routes.get("/tables")
    def list_tables(finished: Annotated[int, Query(ge=0)] = 10) -> Json:
        """Every open table, and the latest so many finished ones."""
        with one_at_a_time:
            paths, older = store.recent(finished)
            return {"tables": [*map(_listing, paths)], "older": older}

    @routes.post("/tables", status_code=201)
    def open_table(form: NewTable) -> Json:
        game = Game(num_players=len(form.opponents) + 1, hand_sizes=form.hand_sizes, cut=True)
        sitting = Sitting(game, form.opponents, roster.find, form.name.strip() or YOU)
        with one_at_a_time:
            table, moves = store.new_id(), list(sitting.agents_moves())
            save(table, sitting)
        return table_state(table, sitting, moves)

    @routes.get("/tables/{table}")
    def show_table(table: str) -> Json:
        with one_at_a_time:
            return table_state(table, load(table))

    @routes.delete("/tables/{table}")
    def delete_table(table: str) -> Json:
        with one_at_a_time:
            store.path(table).unlink()
            seats.pop(table, None)
        return {}

    @routes.post("/tables/{table}/moves")
    def play_move(table: str, form: PlayedMove) -> Json:
        with one_at_a_time:
            sitting = load(table)
            _check_turn(sitting, form.turn, "move")
            moves = [sitting.play(form.action, card_label), *sitting.agents_moves()]
            save(table, sitting)
        return table_state(table, sitting, moves)

    @routes.get("/tables/{table}/hint")
    def give_hint(table: str, turn: int | None = None) -> Json:
        with one_at_a_time:
            sitting = load(table)
            if turn is not None:
                _check_turn(sitting, turn, "hint")
            if sitting.game.to_act != PERSON:
                raise HTTPException(409, "it is not your turn")
            hint = sitting.hint(roster.adviser)
        return {"agent": roster.adviser_name, "caveat": roster.adviser.caveat, **opinion(hint)}

    @routes.get("/tables/{table}/record")
    def download_record(table: str) -> FileResponse:
        with one_at_a_time:
            if not only_record(path := store.path(table)).game.is_over:
                raise HTTPException(409, "the record shows every hand, so it is given once the match is over")
        return FileResponse(path, media_type="application/jsonl", filename=f"bluke-{table}.jsonl")

    return routes


def _check_turn(sitting: Sitting, turn: int, asked: str) -> None:
    if turn != (now := len(sitting.game.actions)):
        raise HTTPException(409, f"that {asked} was for turn {turn}, but it is turn {now}")


def _listing(path: Path) -> Json:
    about = {"id": path.stem, "saved": path.stat().st_mtime}
    try:
        record = only_record(path)
    except BlukeError as error:
        return about | {"fault": str(error).replace(str(path), path.name)}
    return about | {
        "names": display_names(record.players),
        "played": len(record.game.score_sheet),
        "hands": len(record.game.rules.hand_sizes),
        "totals": record.game.scores,
    }
