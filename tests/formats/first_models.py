"""Wrote study-1/models.json. It runs only with the first release (commit 2821523) installed."""

import json
from pathlib import Path

import wuglab
from wuglab.api.jobs import models_for
from wuglab.server.model_partner import model_for
from wuglab.server.versions import design_of
from wuglab.simulation.adaptive import Picker
from wuglab.simulation.study_models import study_models

FOLDER = Path(__file__).parent / "study-1"

study = wuglab.load_study(FOLDER / "models.toml")
rows = wuglab.simulate(study, "exemplar(lapse=0.3)")
first, (pool,) = rows[:26], design_of(study)["scripts"]["all"]["pools"].values()
history = first[["x"]].to_numpy(), first["label"].cat.codes, first["response"].cat.codes.to_numpy()
board = wuglab.load_study(FOLDER / "board.toml").boards["all"]
partner = model_for("gcm", {"views": board.views, "speed": 1}).base
found = {
    "simulated_items": rows["x"].tolist(),
    "probabilities": {
        label: model.run(first["x"], first["label"], space=study.space)[:, 1].tolist()
        for label, model in study_models(study)[0].items()
    },
    "stored_pool": pool,
    "picks": [
        Picker.of(study.space, pool).options(*(each[:n] for each in history), True)
        for n in range(1, 26)
    ],
    "ranges": models_for(study, "gcm")[0].ranges().to_numpy().tolist(),
    "partner": partner.run([0, 1, 0.3], ["a", "b", "a"])[-1].tolist(),
}
(FOLDER / "models.json").write_text(json.dumps(found) + "\n")
