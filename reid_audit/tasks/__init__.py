"""What differs between identities and places. Other code asks the `Task`, and not which task it is."""

from collections.abc import Mapping

from reid_audit.model.experiment import Experiment
from reid_audit.model.protocol import TaskName
from reid_audit.tasks.identities import IdentityTask
from reid_audit.tasks.places import PlaceTask
from reid_audit.tasks.task import Task
from reid_audit.tasks.truth import Truth

TASKS: Mapping[TaskName, Task] = {"identities": IdentityTask(), "places": PlaceTask()}


def task_of(experiment: Experiment) -> Task:
    return TASKS["identities" if experiment.places is None else "places"]


def truth_of(experiment: Experiment, reach: float = 0) -> Truth:
    return task_of(experiment).truth(experiment, reach)
