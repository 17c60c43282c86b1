"""Commands in forked processes, which skip torch's start-up and can be killed or limited."""

import multiprocessing
import resource
import sys

import psutil
import torch

from course_lib import cli


class Child:
    """Calls `work` in a process of its own, and reports what it returned or how it exited."""

    def __init__(self, work):
        context = multiprocessing.get_context("fork")
        self.answers, answering = context.Pipe(duplex=False)

        def answer():
            torch.set_num_threads(1)  # a pool of threads does not survive a fork
            try:
                answering.send(work())
            except SystemExit as ended:
                answering.send(ended.code)

        self.process = context.Process(target=answer, daemon=True)
        self.process.start()
        answering.close()

    def result(self):
        """None if it was killed or crashed."""
        try:
            return self.answers.recv()
        except EOFError:
            return None
        finally:
            self.process.join()


def start(*words, before=lambda: None):
    """A command, whose result is its exit status or its error message."""

    def work():
        sys.argv = ["course-lib", *map(str, words)]
        before()
        cli.main()

    return Child(work)


def limit_memory(more_bytes):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + more_bytes,) * 2)


def limit_files(most_bytes):
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes,) * 2)
