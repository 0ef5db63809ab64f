"""What a speaker was asked to do in a recording. The column `cohort.speech_task` holds it."""

from afdb.errors import AfdbError, did_you_mean

READING = "reading"
TASKS = (READING, "vowel", "syllables", "free")


def checked_task(task: str) -> str:
    """The task that `--task` names, in any letter case."""
    name = task.strip().lower()
    if name not in TASKS:
        raise AfdbError(f"--task {task}: the tasks are {', '.join(TASKS)}.{did_you_mean(name, TASKS)}")
    return name
