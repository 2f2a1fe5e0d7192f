"""The links that are not worth a request, judged by their address alone."""

import re
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.filters.blocklist import Blocklist
from webtext.filters.hosts import host_of
from webtext.filters.wikipedia import is_wikipedia_url
from webtext.pipeline.engine.work import Job

Refusal = tuple[str, str]  # a reason and its detail

_MEDIA_HOSTS = """
    500px.com deviantart.net flic.kr flickr.com gfycat.com giphy.com gyazo.com ibb.co imageshack.com imageshack.us
    imgflip.com imgur.com instagram.com livememe.com media.tumblr.com memegenerator.net minus.com photobucket.com
    pinimg.com pinterest.com postimg.cc postimg.org prnt.sc prntscr.com puu.sh qkme.me quickmeme.com redd.it
    redditmedia.com reddituploads.com redgifs.com staticflickr.com tenor.com tinypic.com twimg.com twitpic.com

    bandcamp.com dailymotion.com itunes.apple.com liveleak.com music.apple.com podcasts.apple.com soundcloud.com
    spotify.com streamable.com tiktok.com twitch.tv vid.me vimeo.com vine.co youtu.be youtube.com

    apps.apple.com bsky.app discord.com discord.gg discordapp.com docs.google.com drive.google.com facebook.com fb.me
    fbcdn.net maps.google.com photos.google.com play.google.com reddit.com strawpoll.me twitter.com x.com"""
_FILE_ENDINGS = """
    avif bmp gif gifv heic ico jpeg jpg png svg tif tiff webp aac avi flac flv m4a m4v mkv mov mp3 mp4 mpeg mpg ogg ogv
    swf wav webm wmv doc docx epub mobi odt pdf pps ppt pptx ps rtf xls xlsx csv tsv txt 7z bz2 gz rar tar tgz torrent
    xz zip zst apk bin deb dmg exe iso jar msi rpm"""
_MEDIA_HOST = re.compile(rf"(?:.*\.)?({'|'.join(map(re.escape, _MEDIA_HOSTS.split()))})")
_ENDINGS = frozenset(_FILE_ENDINGS.split())
_JUDGED_AT_ONCE = 50_000


class Rules(msgspec.Struct, frozen=True):
    media: bool
    wikipedia: bool
    blocklist: str | None  # its name in work/


def refusals(job: Job, rules: Rules, urls: pa.ChunkedArray) -> list[Refusal | None]:
    """Return for each well-formed URL why it is refused, or None."""
    blocklist = Blocklist(job.local_path(rules.blocklist)) if rules.blocklist else None
    found: list[Refusal | None] = []
    for start in range(0, len(urls), _JUDGED_AT_ONCE):
        batch = urls.slice(start, _JUDGED_AT_ONCE).to_pylist()
        domains = blocklist.listed_domains(batch) if blocklist else [None] * len(batch)
        found += (
            ("blocklist", f"{domain} is on a blocklist") if domain else _refusal(rules, url)
            for url, domain in zip(batch, domains, strict=True)
        )
        job.progress()
    return found


def as_columns(verdicts: list[Refusal | None]) -> tuple[NDArray[np.bool_], pa.Array, pa.Array]:
    """Return which rows are refused, and the reasons and details of those."""
    reasons, details = (pa.array([each[field] for each in verdicts if each], pa.string()) for field in (0, 1))
    return np.array([verdict is not None for verdict in verdicts], bool), reasons, details


def _refusal(rules: Rules, url: str) -> Refusal | None:
    _, _, authority, *path = url.partition("#")[0].partition("?")[0].split("/", 3)
    media_host, shows_wikipedia = _about_host(authority)
    if rules.media and media_host:
        return media_host
    if rules.wikipedia and shows_wikipedia and is_wikipedia_url(url):
        return "wikipedia", "the address is on Wikipedia or a mirror"
    if rules.media and path and "." in path[0] and (ending := path[0].rpartition(".")[2].lower()) in _ENDINGS:
        return "link_file_type", f"a .{ending} file is not a page"
    return None


@lru_cache(1 << 16)
def _about_host(authority: str) -> tuple[Refusal | None, bool]:
    """Return a media host's refusal, and whether the host can show Wikipedia at all, as web archives also do."""
    media = _MEDIA_HOST.fullmatch(host_of(authority))
    refusal = media and ("link_media_host", f"{media[1]} serves media or an app, not articles")
    return refusal, is_wikipedia_url(f"https://{authority}/wikipedia/en.wikipedia.org/")
