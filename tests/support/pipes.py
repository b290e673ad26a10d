"""Talks to the command through pipes."""

import subprocess
import sys
import threading


def answers_of_a_pipe(arguments, messages, n_lines):
    """Sends each message, and reads so many lines before the next, while the command's input stays open."""
    command, pipe = [sys.executable, "-m", "fastcrf", *arguments], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, encoding="utf-8") as child:
        watchdog = threading.Timer(60, child.kill)  # then the lines are empty
        watchdog.start()
        answers = []
        for message in messages:
            child.stdin.write(message)
            child.stdin.flush()
            answers.append([child.stdout.readline() for _ in range(n_lines)])
        watchdog.cancel()
        child.communicate()
    return answers
