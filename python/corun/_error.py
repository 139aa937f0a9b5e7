class Error(RuntimeError):
    """Every failure of corun's. The message names the kernel, where there is one, and the cause.

    `code` is "no_device", "compile", "invalid", "out_of_memory", "device_lost", "driver", "check"
    or "other".
    """

    def __init__(self, message: str, code: str = "other") -> None:
        super().__init__(message)
        self.code = code
