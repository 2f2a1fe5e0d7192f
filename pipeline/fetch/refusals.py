"""The links that are not worth a request, judged by their address alone."""

import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from webtext.filters.blocklist import Blocklist
from webtext.filters.hosts import host_of
from webtext.filters.wikipedia import is_wikipedia_url
from webtext.pipeline.engine.work import Work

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
_PATH = re.compile(r"[^/]*//[^/?#]*([^?#]*)")


class Rules(msgspec.Struct, frozen=True):
    media: bool
    wikipedia: bool
    blocklist: str | None  # its name in work/


def refusals(work: Work, rules: Rules, urls: Sequence[str]) -> list[Refusal | None]:
    """Return for each well-formed URL why it is refused, or None."""
    found = [_refusal(rules, url) for url in urls]
    if rules.blocklist:
        for row, domain in enumerate(Blocklist(work.local_path(rules.blocklist)).listed_domains(urls)):
            if domain:
                found[row] = "blocklist", f"{domain} is on a blocklist"
    return found


def _refusal(rules: Rules, url: str) -> Refusal | None:
    if rules.media and (refusal := _media_host(host_of(url))):
        return refusal
    if rules.wikipedia and is_wikipedia_url(url):
        return "wikipedia", "the address is on Wikipedia or a mirror"
    if rules.media and (path := _PATH.match(url)) and (ending := path[1].rpartition(".")[2].lower()) in _ENDINGS:
        return "link_file_type", f"a .{ending} file is not a page"
    return None


@lru_cache(1 << 14)
def _media_host(host: str) -> Refusal | None:
    match = _MEDIA_HOST.fullmatch(host)
    return match and ("link_media_host", f"{match[1]} serves media or an app, not articles")
