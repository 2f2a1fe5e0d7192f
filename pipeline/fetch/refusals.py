"""The links that are not worth a request, judged by their address alone."""

import re
from functools import lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.filters.blocklist import Blocklist
from webtext.filters.hosts import host_of
from webtext.filters.wikipedia import is_wikipedia_url
from webtext.pipeline.engine.work import Job

REFUSALS = pa.schema([("reason", pa.string()), ("detail", pa.string())])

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
_FILE = rf"(?i)^https?://[^/?#]*/[^?#]*\.(?P<ending>{'|'.join(_FILE_ENDINGS.split())})(?:[?#]|$)"
_JUDGED_AT_ONCE = 50_000


class Rules(msgspec.Struct, frozen=True):
    media: bool
    wikipedia: bool
    blocklist: str | None  # its name in work/


def refusals(job: Job, rules: Rules, urls: pa.ChunkedArray) -> pa.Table:
    """Return a row of REFUSALS for each well-formed URL, with nulls for one that is not refused."""
    blocklist = Blocklist(job.local_path(rules.blocklist)) if rules.blocklist else None
    found = [REFUSALS.empty_table()]
    for start in range(0, len(urls), _JUDGED_AT_ONCE):
        found.append(_judge(rules, blocklist, urls.slice(start, _JUDGED_AT_ONCE).combine_chunks()))
        job.progress()
    return pa.concat_tables(found)


def _judge(rules: Rules, blocklist: Blocklist | None, urls: pa.Array) -> pa.Table:
    reasons = details = pa.nulls(len(urls), pa.string())

    def refuse(reason: str, *detail: pa.Array | str) -> None:
        """The first refusal of a URL stands. It is not refused where a piece of the detail is null."""
        nonlocal reasons, details
        own = pc.binary_join_element_wise(*detail, "")
        reasons, details = pc.coalesce(reasons, pc.if_else(own.is_valid(), reason, None)), pc.coalesce(details, own)

    authorities = pc.dictionary_encode(pc.list_element(pc.split_pattern(urls, "/", max_splits=3), 2))
    hosts = authorities.dictionary.to_pylist()
    if blocklist:
        refuse("blocklist", pa.array(blocklist.listed_domains(urls.to_pylist()), pa.string()), " is on a blocklist")
    if rules.media:
        media = pa.array(map(_media_host, hosts), pa.string()).take(authorities.indices)
        refuse("link_media_host", media, " serves media or an app, not articles")
    if rules.wikipedia:
        flags = np.array(list(map(_can_show_wikipedia, hosts)))[authorities.indices.to_numpy()]
        flags[flags] = [is_wikipedia_url(url) for url in urls.filter(flags).to_pylist()]
        refuse("wikipedia", pc.if_else(flags, "the address is on Wikipedia or a mirror", None))
    if rules.media:
        files = pc.if_else(pc.and_(reasons.is_null(), pc.match_substring_regex(urls, _FILE)), urls, None)
        endings = pc.ascii_lower(pc.struct_field(pc.extract_regex(files, _FILE), "ending"))
        refuse("link_file_type", "a .", endings, " file is not a page")
    return pa.table([reasons, details], schema=REFUSALS)


@lru_cache(1 << 16)
def _media_host(authority: str) -> str | None:
    return media[1] if (media := _MEDIA_HOST.fullmatch(host_of(authority))) else None


@lru_cache(1 << 16)
def _can_show_wikipedia(authority: str) -> bool:
    """Web archives and translators can, as well as its own hosts."""
    return is_wikipedia_url(f"https://{host_of(authority)}/wikipedia/en.wikipedia.org/")
