"""The meaning of a pattern, frame by frame and in plain Python. It shares no code with the compiler.

A step is `(tests, shortest, longest)`, where a test takes a frame number. A gap is None or `(least, most)`.
"""


def runs_of(holds):
    runs, start = [], None
    for frame, value in enumerate([*holds, False]):
        if value and start is None:
            start = frame
        elif not value and start is not None:
            if frame - start >= 2:
                runs.append((start, frame))
            start = None
    return runs


def joins(holds, run, t, gap):
    """Whether a run of one step may come before a run of the next that begins at frame t."""
    start, end = run
    if gap is None:
        held = t >= 2 and holds[t - 2] and (holds[t - 1] or (t >= 3 and holds[t - 3]))
        return held and start <= t - 2 < end
    return start <= t - 2 and gap[0] <= max(t - end, 0) <= gap[1]


def chains(steps, gaps, frames):
    """One list of runs for each run of the last step that has a chain before it."""
    found, earlier_holds = [], []
    for index, (tests, shortest, longest) in enumerate(steps):
        holds = [all(test(frame) for test in tests) for frame in range(frames)]
        runs = [run for run in runs_of(holds) if shortest <= run[1] - run[0] <= longest]
        longer = []
        for run in runs:
            if index == 0:
                longer.append([run])
            elif fits := [c for c in found if joins(earlier_holds, c[-1], run[0], gaps[index - 1])]:
                longer.append([*fits[-1], run])
        found, earlier_holds = longer, holds
    return found


def plain_matches(branches, frames):
    """`(start, anchor, end)` in frames. A branch is `(steps, gaps, anchor)`."""
    by_last_start = {}
    for steps, gaps, anchor in branches:
        for chain in chains(steps, gaps, frames):
            match = chain[0][0], chain[anchor][0], chain[-1][1]
            by_last_start.setdefault(chain[-1][0], []).append(match)
    return sorted(min(rivals, key=lambda m: (m[0], -m[2], m[1])) for rivals in by_last_start.values())
