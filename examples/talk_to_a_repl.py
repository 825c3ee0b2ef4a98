"""Each write returns when the program asks again, however long that takes."""

import asyncio
import sys

import bgterm


async def main() -> None:
    async with bgterm.Session() as session:
        repl = (await session.start(f'"{sys.executable}" -q', wait_ms=30_000)).terminal
        answer = await session.write(repl.id, "sum(range(10**6))", press_enter=True)
        print(answer.text)
        await session.write(repl.id, keys=["ctrl+d"], wait_ms=0)
        print((await session.wait(repl.id)).terminal.ending)


asyncio.run(main())
