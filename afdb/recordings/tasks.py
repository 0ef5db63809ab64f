"""What a speaker was asked to do in a recording. The column `cohort.speech_task` holds it."""

from collections.abc import Iterable

from afdb.errors import AfdbError, did_you_mean, some

READING = "reading"
TASKS = (READING, "vowel", "syllables", "free")
# The `speech_task` of a recording that is plainly not its declared task. Nothing that selects a task gets it.
MISMATCH = "mismatch"
NOT_ITS_TASK = "it does not sound like its task"


def checked_task(task: str, option: str = "--task") -> str:
    """The task that an option names, in any letter case."""
    name = task.strip().lower()
    if name not in TASKS:
        raise AfdbError(f"{option} {task}: the tasks are {', '.join(TASKS)}.{did_you_mean(name, TASKS)}")
    return name


def mismatch_note(rows: Iterable[tuple[str, str]]) -> str | None:
    """What to tell of the rows of `MISMATCHES`, if there are any."""
    named = [f"{recording_id} (it sounds like {sounds_like})" for recording_id, sounds_like in rows]
    if not named:
        return None
    return (
        f"Left out, as plainly not the declared task: {some(named)}. "
        "Set `task` in the texts or recordings sheet, or with `afdb correct`."
    )


MISMATCHES = f"SELECT recording_id, sounds_like FROM cohort WHERE speech_task = '{MISMATCH}' ORDER BY ALL"
