"""The MovieLens archives, downloaded once into a cache."""

import logging
import os
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ratinglab.errors import RatinglabError
from ratinglab.io.network import failure_cause

MIRROR = "https://files.grouplens.org/datasets/movielens"
MD5 = {
    "ml-100k": "0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "c4d9eecfca2ab87c1945afe126590906",
    "ml-10m": "ce571fd55effeba0271552578f2648bd",
    "ml-20m": "cd245b17a1ae2cc31bb14903e1204af3",
    "ml-25m": "6b51fb2759a8657d3bfcbfc42b592ada",
    "ml-32m": "d472be332d4daa821edc399621853b57",
    "ml-latest-small": None,  # GroupLens replaces it from time to time
}
_TIMEOUT = (10, 30)  # seconds to connect, and to wait for more bytes


def fetch(name: str) -> Path:
    """The archive in the cache. Pooch moves a download there only once it is whole and checked."""
    import pooch
    import requests
    from tqdm import tqdm

    url = f"{(os.environ.get('RATINGLAB_MIRROR') or MIRROR).rstrip('/')}/{name}.zip"
    cache = Path(os.environ.get("RATINGLAB_CACHE") or pooch.os_cache("ratinglab")).expanduser()
    known_hash = MD5[name] and f"md5:{MD5[name]}"

    def download(url: str, file: str, _: Any) -> None:
        print(f"Downloading {url} to {cache}", file=sys.stderr)
        with tqdm(total=1, unit="B", unit_scale=True, mininterval=0.5) as bar:
            pooch.HTTPDownloader(bar, chunk_size=1 << 16, timeout=_TIMEOUT)(url, file, None)
        with zipfile.ZipFile(file) as archive:
            if known_hash is None and archive.testzip():
                raise zipfile.BadZipFile

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, known_hash, f"{name}.zip", cache, downloader=download))
    except requests.HTTPError as error:
        cause = f"the server answered {str(error).partition(' for url')[0]}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the download broke off"
    except requests.RequestException as error:
        cause = f"the server failed: {failure_cause(error) or error}"
    except (zipfile.BadZipFile, zlib.error):
        cause = "what came is no sound zip archive"
    except ValueError:
        cause = "the checksum is wrong"
    except OSError as error:
        raise RatinglabError(
            f"cannot store {name}.zip in {cache}: {error.strerror or error}. "
            "Make room there, or set RATINGLAB_CACHE to another folder"
        ) from error
    finally:
        logger.setLevel(level)
    raise RatinglabError(
        f"cannot download {name}: {cause}. Fetch {url} yourself and pass data=PATH/{name}.zip"
    )
