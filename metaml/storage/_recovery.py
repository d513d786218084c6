"""Reading files whose content can be recomputed if they are damaged."""

import errno
import logging
from pathlib import Path
from typing import Any

from metaml._core.serialization import FileFormat, NewerFormatError

logger = logging.getLogger("metaml")


def read_if_intact(file_format: FileFormat, path: Path, expected_type: type) -> Any:
    """Return the content, or None if the file is missing or damaged. A newer format raises."""
    try:
        if isinstance(content := file_format.read(path), expected_type):
            return content
    except FileNotFoundError:
        return None
    except NewerFormatError:
        raise
    except ValueError:
        pass
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):  # zipfile raises these for a corrupt header
            raise
    logger.warning("%s is damaged, so its content is computed again.", path)
    return None
