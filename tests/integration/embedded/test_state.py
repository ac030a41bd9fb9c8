from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from crawler.embedded.state import Files


def test_commands_that_start_together_can_all_make_the_directory(tmp_path):
    together = Barrier(8)

    def create(folder):
        together.wait()
        Files(folder).create()

    with ThreadPoolExecutor(8) as pool:
        for folder in (tmp_path / str(number) for number in range(20)):
            list(pool.map(create, [folder] * 8))
            assert (Files(folder).root / ".gitignore").read_text() == "*\n"
