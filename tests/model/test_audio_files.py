import struct
import subprocess

import librosa
import numpy as np
import pytest
import torch
from scipy.io import wavfile
from sounds import RATE, crackle, encode, noise, save

from pyrospike.commands.models import open_model
from pyrospike.common.errors import InputError
from pyrospike.data.audio import mel
from pyrospike.data.audio.container import Container
from pyrospike.data.audio.dataset import list_recordings
from pyrospike.data.audio.decoder import decode
from pyrospike.data.audio.files import read_blocks, stream_blocks
from pyrospike.data.audio.recording import Recording, clips_of
from pyrospike.data.audio.spec import CUT_OFF, MORE_FOLLOWS, MelFrontEnd

FRONTEND = MelFrontEnd()


def read_audio(path, rate):
    return np.concatenate(list(read_blocks(path, rate)))


def piped(path):
    """The sound, and all damage."""
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, bufsize=0) as cat:
        blocks = list(stream_blocks(cat.stdout, "pipe", RATE))
    damage = [block for block in blocks if isinstance(block, str)]
    return np.concatenate([block for block in blocks if not isinstance(block, str)]), damage


def clips(path):
    return list(clips_of(FRONTEND, Recording(str(path), path)))


def tone(seconds, rate, hertz=1000):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def test_front_end_equals_torchs_spectrum_under_librosas_filters():
    sound = noise(5) * np.linspace(0, 1, 80_000, dtype=np.float32) ** 8
    # `melspectrogram` frames as torch does, but importing it compiles for half a minute.
    spectrum = torch.stft(
        torch.tensor(sound),
        1024,
        320,
        window=torch.hann_window(1024),
        pad_mode="constant",
        return_complex=True,
    )
    power = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=64) @ spectrum.abs().numpy() ** 2
    features = mel.log_mel(FRONTEND, sound)
    assert features.shape == (251, 64) and features.min() == pytest.approx(-100)
    np.testing.assert_allclose(features, 10 * np.log10(power.clip(1e-10)).T, atol=2e-3)


def test_a_damaged_cache_of_the_filters_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PYROSPIKE_CACHE", str(tmp_path))
    uncached = mel.mel_filters.__wrapped__
    made = uncached(FRONTEND)
    np.testing.assert_array_equal(uncached(FRONTEND), made)
    (kept,) = tmp_path.glob("mel/*")
    kept.write_bytes(kept.read_bytes()[:1000])
    np.testing.assert_array_equal(uncached(FRONTEND), made)


def test_full_scale_bounds_every_sine_closely():
    peaks = [mel.log_mel(FRONTEND, 2 * tone(1, RATE, f)).max() for f in range(40, 1000, 7)]
    assert max(peaks) <= mel.full_scale_db(FRONTEND) < max(peaks) + 1.5


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.WAV", 8000, 1), ("é 'b'.flac", 44_100, 2), ("c.ogg", 48_000, 3), ("d.MP3", 22_050, 2)],
)
def test_any_format_rate_and_channel_count_gives_the_same_sound(tmp_path, name, rate, channels):
    sound = np.zeros((5 * rate, channels))
    sound[:, -1] = tone(5, rate)
    (clip,) = clips(save(tmp_path / name, sound, rate))
    expected = mel.log_mel(FRONTEND, tone(5, RATE) / channels)[125]
    assert clip.features[125].argmax() == expected.argmax()
    assert clip.features[125].max() == pytest.approx(expected.max(), abs=0.6)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_every_kind_of_wav_reads_as_in_scipy(data):
    paths = [path for path in (data / "wav").glob("*.wav") if "ulaw" not in path.name]
    assert len(paths) > 15
    for path in paths:
        rate, samples = wavfile.read(path)
        scale = 1 if samples.dtype.kind == "f" else 2.0 ** (8 * samples.itemsize - 1)
        expected = samples.reshape(len(samples), -1) / scale - (samples.dtype.kind == "u")
        with path.open("rb", 0) as file:
            (block,) = decode(Container(file))
        np.testing.assert_allclose(block.samples, expected, atol=1e-6, err_msg=path.name)
        assert len(read_audio(path, rate)) == len(samples)


def test_a_long_file_is_judged_to_its_end_and_read_in_blocks(tmp_path):
    sound = noise(22.5)
    path = save(tmp_path / "long.wav", sound, subtype="FLOAT")
    found = clips(path)
    assert [clip.name.split(" at ")[1] for clip in found] == [
        f"{start:.1f} s" for start in (0, 5, 10, 15, 17.5)
    ]
    np.testing.assert_array_equal(found[-1].features, mel.log_mel(FRONTEND, sound[-80_000:]))
    assert len(list(read_blocks(path, RATE))) > 1


@pytest.mark.parametrize("rate", [RATE, 44_100])
@pytest.mark.parametrize("level", [0, 0.3])
def test_a_dead_microphone_is_a_fault(tmp_path, rate, level):
    sound = np.concatenate([crackle(5, rate=rate), np.full(5 * rate, level)])
    live, dead = clips(save(tmp_path / "a.wav", sound, rate))
    assert live.fault is None and "microphone" in dead.fault


@pytest.mark.parametrize(("steps", "dead"), [(0.5, True), (4, True), (10, False)])
def test_faint_noise_is_a_dead_microphone(tmp_path, steps, dead):
    sound = noise(5) / 0.05 * steps / 32768
    (clip,) = clips(save(tmp_path / "a.wav", sound + 0.01))
    (from_features,) = clips_of(FRONTEND, Recording("a", mel.log_mel(FRONTEND, sound)))
    assert bool(clip.fault) == bool(from_features.fault) == dead


@pytest.mark.parametrize(("gain", "is_overdriven"), [(5, False), (30, True)])
def test_overdriven_sound_is_doubted(tmp_path, gain, is_overdriven):
    (clip,) = clips(save(tmp_path / "a.wav", (gain * noise(5)).clip(-1, 1)))
    (from_features,) = clips_of(FRONTEND, Recording("a", clip.features))
    assert clip.fault is None and ("overdriven" in clip.doubt) == is_overdriven
    assert from_features.doubt == clip.doubt


@pytest.mark.parametrize("scale", [32768, 1e39])
def test_unscaled_samples_are_a_fault(tmp_path, scale):
    sound = noise(5, rate=44_100).astype(float) * scale
    (clip,) = clips(save(tmp_path / "a.wav", sound, 44_100, subtype="FLOAT"))
    (again,) = clips_of(FRONTEND, Recording("a", clip.features))
    assert "full scale" in clip.fault and again.fault == clip.fault
    assert np.isfinite(clip.features).all()


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "au", "flac", "ogg", "mp3"])
def test_a_cut_off_file_is_refused_and_a_cut_off_pipe_is_heard_to_its_fault(tmp_path, suffix):
    path = save(tmp_path / f"cut.{suffix}", noise(12))
    assert len(clips(path)) == 3
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: the recording is cut off"):
        clips(path)
    sound, damage = piped(path)
    assert len(sound) > 7 * RATE and damage == [CUT_OFF]


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3"])
def test_joined_files_are_not_judged_by_their_first_part(tmp_path, suffix):
    parts = [save(tmp_path / f"{seed}.{suffix}", noise(6, seed)).read_bytes() for seed in (0, 1)]
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match=rf"joined\.{suffix}: .*joined"):
        clips(path)
    path.write_bytes(parts[0] + b"TAG" + bytes(125))
    assert len(read_audio(path, RATE)) == 6 * RATE


@pytest.mark.parametrize(
    ("name", "form", "codec", "options"),
    [
        ("phone.m4a", "ipod", "aac", {}),
        ("safari.mp4", "mp4", "aac", {"piped": True, "movflags": "frag_keyframe+empty_moov"}),
        ("android.aac", "adts", "aac", {}),
        ("chrome.webm", "webm", "libopus", {"piped": True}),
        ("firefox.ogg", "ogg", "libopus", {"piped": True}),
        ("whole.webm", "webm", "libopus", {}),
    ],
)
def test_what_phones_and_browsers_record(tmp_path, name, form, codec, options):
    content = encode(tone(5, RATE), form, codec, **options)
    (path := tmp_path / "fire" / name).parent.mkdir()
    path.write_bytes(content)
    (recording,) = list_recordings(FRONTEND, tmp_path).recordings
    expected = mel.log_mel(FRONTEND, tone(5, RATE))[125]
    found = clips_of(FRONTEND, recording)[0].features[125]
    assert (found.argmax(), found.max()) == pytest.approx((expected.argmax(), expected.max()), 0.05)
    sound, damage = piped(path)
    assert not damage and np.array_equal(sound, read_audio(path, RATE))

    path.write_bytes(content[: len(content) * 3 // 4 + 1])
    with pytest.raises(InputError, match=r"cut off|not a whole"):
        clips(path)
    path.write_bytes(content + content)
    sound, damage = piped(path)
    assert damage or len(sound) >= 10 * RATE


@pytest.mark.parametrize(
    ("form", "codec"), [("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("mp3", "libmp3lame")]
)
def test_a_stream_that_states_no_length(tmp_path, form, codec):
    (path := tmp_path / "stream").write_bytes(encode(noise(3), form, codec, piped=True))
    sound, damage = piped(path)
    assert not damage and len(sound) == pytest.approx(3 * RATE, rel=0.05)
    assert np.array_equal(sound, read_audio(path, RATE))


def test_the_cover_art_of_an_ape_tag_is_no_sound(tmp_path):
    path = save(tmp_path / "a.mp3", crackle(3), bitrate_mode="VARIABLE", compression_level=0.5)
    expected = read_audio(path, RATE)
    art = np.random.default_rng(0).bytes(200_000)
    item = struct.pack("<II", len(art), 2) + b"Cover Art (Front)\0" + art
    header, footer = (
        struct.pack("<8s4I8x", b"APETAGEX", 2000, len(item) + 32, 1, flags << 28)
        for flags in (0xA, 0x8)
    )
    path.write_bytes(tagged := path.read_bytes() + header + item + footer)
    sound, damage = piped(path)
    assert len(expected) == 3 * RATE and not damage
    assert np.array_equal(sound, expected) and np.array_equal(read_audio(path, RATE), expected)
    path.write_bytes(tagged + tagged)
    assert piped(path)[1] == [MORE_FOLLOWS]


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "other.mp3", noise(1))
    (path := tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(InputError, match="not a whole audio file"):
        read_audio(path, RATE)


def test_vorbis_keeps_the_samples_that_the_bundled_model_knows(data):
    path = min((data / "audio/train/fire").glob("*.ogg"))
    assert clips(path)[0].fingerprint in open_model("csnn").trained.trained_on


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.6), (0, 1, -1), (1, -0.5, -0.5), (1, 1, -1, -1)])
def test_channels_of_opposite_polarity_do_not_cancel(tmp_path, gains):
    sound, hum = crackle(2), 0.1 * tone(2, RATE, 50)
    channels = np.outer(sound, gains) + hum[:, np.newaxis]  # the hum is in phase, and far louder
    channels += np.random.default_rng(0).normal(0, 1e-4, channels.shape)
    path = save(tmp_path / "a.wav", channels, subtype="FLOAT")
    for mono in read_audio(path, RATE), piped(path)[0]:
        gain = np.diff(mono) @ np.diff(sound) / np.square(np.diff(sound)).sum()
        assert abs(gain) == pytest.approx(np.abs(gains).mean(), abs=0.02)


def test_ordinary_stereo_is_the_mean_of_its_channels(tmp_path):
    for right in crackle(2) * 0.7, crackle(2, seed=1), np.roll(crackle(2), 9), np.zeros(2 * RATE):
        channels = np.float32(np.c_[crackle(2), right])
        path = save(tmp_path / "a.wav", channels, subtype="FLOAT")
        assert np.array_equal(read_audio(path, RATE), channels.mean(axis=1))


def test_a_wav_with_a_stale_length_is_refused_but_one_with_long_tags_is_read(tmp_path):
    content = bytearray(save(path := tmp_path / "a.wav", noise(6)).read_bytes())
    content += b"JUNK" + (90_000).to_bytes(4, "little") + bytes(90_000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="more bytes follow"):
        clips(path)
    content[4:8] = (len(content) - 8).to_bytes(4, "little")
    path.write_bytes(content)
    assert len(read_audio(path, RATE)) == 6 * RATE


def test_a_link_that_leads_in_a_circle_repeats_no_recording(tmp_path):
    save(tmp_path / "fire/a.wav", noise(1))
    (tmp_path / "fire/again").symlink_to(tmp_path)
    assert len(list_recordings(FRONTEND, tmp_path).recordings) == 1


def test_a_whole_ogg_that_ends_in_silence_is_not_cut_off(data):
    assert len(read_audio(data / "audio/train/nofire/dog_bark-4-182395-A.ogg", RATE)) == 80_016


def test_an_ogg_with_a_hole_is_refused(tmp_path):
    whole = save(path := tmp_path / "a.ogg", noise(12)).read_bytes()
    path.write_bytes(whole[: len(whole) // 3] + whole[len(whole) // 2 :])
    with pytest.raises(InputError, match="a part of the recording is damaged"):
        clips(path)


def test_a_padded_mp3_and_a_piped_flac_are_read_quietly(tmp_path, capfd):
    mp3, flac = (save(tmp_path / name, noise(20)) for name in ("a.mp3", "a.flac"))
    mp3.write_bytes(bytes(77) + mp3.read_bytes())
    flac.write_bytes((whole := flac.read_bytes())[:22] + bytes(4) + whole[26:])
    assert 20 * RATE <= len(read_audio(mp3, RATE)) < 20.2 * RATE  # with the encoder's padding
    assert len(read_audio(flac, RATE)) == 20 * RATE
    assert capfd.readouterr().err == ""


def test_a_wav_whose_length_was_never_filled_in_is_read(tmp_path):
    path = save(tmp_path / "piped.wav", noise(5))
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    path.write_bytes(content)
    assert len(read_audio(path, RATE)) == 80_000


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (noise(0), "holds no samples"),
        (noise(4), "too short, at 4.00 s"),
        (np.append(noise(6), np.nan), "holds NaN"),
        (b"", "not a whole audio file"),
        (b"no sound here", "not a whole audio file"),
        (None, "no such file"),
    ],
    ids=["empty", "short", "nan", "zero bytes", "text", "missing"],
)
def test_a_bad_file_is_named(tmp_path, sound, cause):
    path = tmp_path / "bad.wav"
    if isinstance(sound, bytes):
        path.write_bytes(sound)
    elif sound is not None:
        save(path, sound, subtype="FLOAT")
    with pytest.raises(InputError, match=rf"bad\.wav: {cause}"):
        clips(path)
