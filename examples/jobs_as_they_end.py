"""Run jobs side by side, and handle each ending once, as it comes."""

import asyncio

import bgterm

JOBS = {"lint": "sleep 0.2; echo clean", "test": "sleep 0.1; echo 'error: 1 != 2'; exit 1"}


def show(job: bgterm.Info, text: str) -> None:
    print(f"{job.title}: {job.state}, {job.ending}: {text}")


async def main() -> None:
    async with bgterm.Session() as session:
        running = set()
        for title, command in JOBS.items():
            started = await session.start(command, title=title, wait_ms=0)
            if started.terminal.state is bgterm.State.RUNNING:
                running.add(started.terminal.id)
            else:  # An ending that a result has shown sends no notice.
                show(started.terminal, started.text)
        notices = aiter(session.notices)
        while running:
            notice = await anext(notices)
            if notice.topic is bgterm.Topic.ENDED:
                running.remove(notice.terminal.id)
                show(notice.terminal, notice.output.text if notice.output else "")


asyncio.run(main())
