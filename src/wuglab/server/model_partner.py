"""A model in a partner's place. It is imported only for a study that has one."""

from typing import Any

import numpy as np

from wuglab.data.boards import Board
from wuglab.design.pairs import Pair
from wuglab.design.study import Study
from wuglab.learners.batch.cotraining import CoTraining, play_pair
from wuglab.learners.spec import built_in_model
from wuglab.server.pairing import Match, board_of
from wuglab.server.versions import space_of
from wuglab.simulation.boards import partner_model


def model_for(spec: str, version: int, board: dict[str, Any]) -> CoTraining:
    return partner_model(built_in_model(spec, version), board["views"], board["speed"])


def try_out(study: Study) -> None:
    """Fails, or compiles, before anyone is waiting."""
    for name, plan in study.boards.items():
        if plan.co_training and (spec := study.procedures[name].partner):
            board = {"views": plan.views, "speed": plan.keys.speed}
            play_pair(plan.board, model_for(spec, study.file.version, board))


def model_moves(match: Match, state: Pair) -> list[tuple[int, int, int]]:
    """This round's, from the earlier rounds alone."""
    (run,), given = match.runs, board_of(match.runs[0])
    side, model = 1 - run.side, model_for(match.model, run.script.get("version", 1), given)
    space = space_of({"features": given["features"], "categories": given["bins"]})
    if match.stand_in is None:
        board = Board(space, np.array(given["items"]), np.array(given["pins"]))
        match.stand_in = model.partner(board, side, state.seed), 0
    partner, seen = match.stand_in
    for placed in state.placements[seen:]:
        learn = run.side in placed.picked_by or model.own_picks == "learn"
        partner.see(placed.card, placed.bin, learn)
    match.stand_in = partner, len(state.placements)
    rng = np.random.default_rng([state.seed, state.round])
    chances = model.response_rule(space).apply(np.eye(state.bins))
    picks = partner.choose(state.owed(side))
    return [(side, card, int(rng.choice(state.bins, p=chances[bin]))) for card, bin in picks]
