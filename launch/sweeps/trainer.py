"""`planax train` or `planax resume`, as a sweep starts it."""

import signal

from ..cli import main

if __name__ == "__main__":
    # Slurm may warn every process of a job. The job then asks the trainer to save, which it must live to do.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    main()
