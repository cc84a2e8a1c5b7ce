"""The API that the pages call."""

import contextlib
import io
import threading
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field

from bluke_agents.play.hints import hint_for
from bluke_agents.play.sitting import PERSON, Sitting, only_record
from bluke_agents.play.web.frames import Json, replay_of, table_state
from bluke_agents.play.web.roster import Roster
from bluke_agents.play.web.store import Store
from bluke_agents.seating import MatchSeats
from bluke_env import BlukeError, Game, Record
from bluke_env.files import as_text
from bluke_env.kernel import NUM_ACTIONS, STANDARD_HAND_SIZES
from bluke_env.telling import YOU, at_the_start, display_names, records_in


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
    one_at_a_time = threading.Lock()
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
            del seats[table]

    @routes.get("/agents")
    def agents() -> Json:
        return {"agents": roster.names, "adviser": roster.adviser_name}

    @routes.get("/tables")
    def list_tables() -> Json:
        tables = []
        with one_at_a_time:
            for path in store.recent():
                with contextlib.suppress(BlukeError):  # one damaged file must not hide the rest
                    record = only_record(path)
                    progress = {
                        "played": len(record.game.score_sheet),
                        "hands": len(record.game.rules.hand_sizes),
                    }
                    tables.append({"id": path.stem, "names": display_names(record.players), **progress})
        return {"tables": tables}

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
            if form.turn != len(sitting.game.actions):
                raise HTTPException(
                    409, f"that move was for turn {form.turn}, but it is turn {len(sitting.game.actions)}"
                )
            moves = [sitting.play(form.action), *sitting.agents_moves()]
            save(table, sitting)
        return table_state(table, sitting, moves)

    @routes.get("/tables/{table}/hint")
    def give_hint(table: str) -> Json:
        with one_at_a_time:
            sitting = load(table)
            if sitting.game.to_act != PERSON:
                raise HTTPException(409, "it is not your turn")
            hint = hint_for(roster.adviser, sitting.game, sitting.seats)
        return {
            "agent": roster.adviser_name,
            "action": hint.action,
            "policy": [*hint.policy.items()],
            "tricks": hint.tricks,
        }

    @routes.get("/tables/{table}/record")
    def download_record(table: str) -> FileResponse:
        with one_at_a_time:
            if not only_record(path := store.path(table)).game.is_over:
                raise HTTPException(409, "the record shows every hand, so it is given once the match is over")
        return FileResponse(path, media_type="application/jsonl", filename=f"bluke-{table}.jsonl")

    return routes


async def _body(request: Request) -> bytes:
    return await request.body()


def _uploaded(content: Annotated[bytes, Depends(_body)]) -> Record:
    text = as_text(io.BytesIO(content), content)
    return next(records_in(text, "the record"))


Upload = Annotated[Record, Depends(_uploaded)]


def replay_routes(roster: Roster) -> APIRouter:
    """The body of each is a record, of which the first match is read. Nothing is kept."""
    routes = APIRouter()

    @routes.post("/replay")
    def replay(record: Upload) -> Json:
        return replay_of(record)

    @routes.post("/review")
    def review(agent: str, record: Upload) -> Json:
        """What the agent would have done at each turn."""
        reviewer, game, choices = roster.find(agent), at_the_start(record.game), []
        seats = MatchSeats()
        for action in record.game.actions:
            # Cutting or tapping is a matter of taste.
            choices.append(action if game.view(0).phase == "cut" else seats.move(reviewer, game))
            game.apply(action)
        return {"choices": choices}

    return routes
