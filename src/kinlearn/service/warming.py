"""Compile before answering, by taking a scratch model through all that a served one does."""

import numpy as np

from kinlearn.decider import Decider
from kinlearn.loading import from_bytes
from kinlearn.service.changes import apply
from kinlearn.service.choosing import Chooser
from kinlearn.service.messages import Context, DecisionRequest
from kinlearn.service.store.decisions import Lesson
from kinlearn.service.store.journal import Change


def warm_up() -> None:
    rng, model = np.random.default_rng(0), Decider(auto_refit=False)
    context: Context = {"number": 1.5, "category": "a"}
    apply(model, Change("describe_tasks", [{"task": 0, **context}]))
    apply(model, Change("describe_actions", [{"action": 0, **context}]))
    for scale in (1.0, 2.5):  # clicks first, and then real rewards
        lessons = [
            Lesson(
                str(row % 7), row % 3, scale * (row % 2), row, row % 2, context | {"number": row}
            )
            for row in range(200)
        ]
        apply(model, Change("learn", lessons))
        model.refit()
        model = from_bytes(model._to_bytes())
        for top in (None, 2):
            request = DecisionRequest(task=0, actions=[0, 1, 2, 3], context=context, top=top)
            Chooser(model, rng, control_share=1.0).choose([request, request])
        model.predict([0], [0, 3], context)
        model.interval([0], [0, 3], context)
    apply(model, Change("retire", [0]))
    apply(model, Change("remove", [0]))
