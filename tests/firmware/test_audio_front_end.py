import subprocess

import librosa
import numpy as np
import pytest
import soundfile
import soxr
from detectors import FRONTEND, SANITIZED, changing_sound, make, small_listener, write_firmware
from msgspec import structs
from networks import as_model, lively_network
from prerequisites import need
from sounds import dull_sounds

from pyrospike.commands.listen import judge
from pyrospike.commands.models import open_model
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import Alarm, Rule
from pyrospike.detection.follower import Follower
from pyrospike.detection.sound import sound_windows
from pyrospike.graph import integer
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.layout import input_layout, input_words
from pyrospike.modelfile import Model
from pyrospike.sim.streams import packet_codes, read_clips, to_pcm

RAW = "--rate", "16000"
BLOCKS = r"""
#include <stdio.h>
#include <stdlib.h>
#include "listener.h"
static void put(const pyro_window *window, void *file) {
    fwrite(window->packet, sizeof *window->packet, 1, file);
}
int main(int argc, char **argv) {
    static pyro_listener listener;
    static int16_t pcm[100000];
    (void)argc;
    pyro_listener_init(&listener, atoi(argv[1]), 7, put, stdout);
    for (size_t count; (count = fread(pcm, 2, atoi(argv[2]), stdin));) {
        pyro_listener_feed(&listener, pcm, count);
        pyro_listener_feed(&listener, pcm, 0);
    }
    return !pyro_listener_finish(&listener);
}
"""


@pytest.fixture(scope="module")
def csnn():
    return open_model("csnn")


@pytest.fixture(scope="module")
def firmware(csnn, tmp_path_factory):
    folder = write_firmware(csnn, tmp_path_factory.mktemp("firmware"))
    make(folder, SANITIZED)
    return folder


def librosa_codes(model, sound):
    frontend = model.trained.frontend
    sizes = {"n_fft": frontend.window, "hop_length": frontend.hop, "n_mels": frontend.bands}
    power = librosa.feature.melspectrogram(y=sound, sr=frontend.rate, **sizes)
    return model.integer.input.encode(librosa.power_to_db(power, top_db=None).T[..., np.newaxis])


def c_codes(model, *command):
    words = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<u4")
    form = model.integer.input
    return packet_codes(words.reshape(-1, input_layout(form).beats), form)


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).max() <= 1
    assert (ours == theirs).mean() >= 0.999


def test_codes_equal_librosas_on_all_test_clips_here_and_on_a_cortex_a9(csnn, data, tmp_path):
    need("arm-linux-gnueabihf-gcc", "qemu-arm")
    clips, stream = read_clips(csnn.trained.frontend, data / "audio"), tmp_path / "clips.raw"
    assert len(clips.inputs) == 600
    options = clips.write(stream, range(600))
    expected = np.array([librosa_codes(csnn, clip / np.float32(32768)) for clip in clips.inputs])
    folder = write_firmware(csnn, tmp_path / "firmware")
    for target, runner in ("native", []), ("a9", ["qemu-arm", "-cpu", "cortex-a9"]):
        program = f"build/{target}/features"
        make(folder, f"TARGET={target}", "LDFLAGS=-static", program)
        assert_close(c_codes(csnn, *runner, folder / program, *options, stream), expected)


@pytest.mark.parametrize(
    ("window", "hop"), [(64, 64), (128, 50), (256, 160), (512, 320), (2048, 512)]
)
@pytest.mark.filterwarnings("ignore:Empty filters")
def test_other_sizes_of_fft(window, hop, tmp_path):
    model = small_listener(MelFrontEnd(clip_samples=30 * hop + 7, window=window, hop=hop, bands=22))
    make(write_firmware(model, tmp_path), SANITIZED, "build/native/features")
    pcm = changing_sound(1)[: 30 * hop + 7]
    pcm.tofile(tmp_path / "sound.raw")
    ours = c_codes(model, tmp_path / "build/native/features", *RAW, tmp_path / "sound.raw")
    assert_close(ours[0], librosa_codes(model, pcm / np.float32(32768)))


@pytest.mark.parametrize(("bands", "bits"), [(16, 8), (14, 8), (7, 16)])
def test_a_network_that_takes_a_frame_at_each_step(bands, bits, tmp_path):
    frontend = structs.replace(FRONTEND, bands=bands)
    form = InputFormat((1, 1, bands), bits, False, 0.5, -100.0, steps=frontend.frames)
    network = lively_network(np.random.default_rng(0), form, form.steps, [(2, None, 4, {})])
    model = Model(structs.replace(as_model(network).trained, frontend=frontend), network)
    make(write_firmware(model, tmp_path), SANITIZED, "build/native/features")
    (pcm := changing_sound(1)[: frontend.clip_samples]).tofile(tmp_path / "sound.raw")
    packet = subprocess.check_output(
        [tmp_path / "build/native/features", *RAW, tmp_path / "sound.raw"]
    )
    codes = librosa_codes(model, pcm / np.float32(32768)).reshape(1, *form.sample_shape)
    assert packet == input_words(form, codes).tobytes()
    assert np.array_equal(packet_codes(np.frombuffer(packet, "<u4")[np.newaxis], form), codes)
    windows = sound_windows(frontend, f"{tmp_path}/sound.raw", 1, 16_000)
    (window,) = judge(Follower(model.trained, network, 1), windows, Alarm(Rule(0, 1, 1)))
    assert window.scores == integer.run(network, codes).scores[0].tolist()


def test_full_scale_and_silence_saturate_the_codes(csnn, firmware, tmp_path):
    pcm = np.random.default_rng(0).choice(np.array([-32768, 32767], "<i2"), 80_000)
    pcm[40_000:] = 0
    pcm.tofile(tmp_path / "sound.raw")
    (ours,) = c_codes(csnn, firmware / "build/native/features", *RAW, tmp_path / "sound.raw")
    assert_close(ours, librosa_codes(csnn, pcm / np.float32(32768)))
    assert ours.min() == 0


def test_windows_are_the_newest_frames_and_the_last_ends_with_the_sound(csnn, firmware, tmp_path):
    pcm = changing_sound(7)[: 80_000 + 320 * 60]
    pcm.tofile(tmp_path / "sound.raw")
    frames = librosa_codes(csnn, pcm / np.float32(32768))
    ours = c_codes(csnn, firmware / "build/native/features", *RAW, tmp_path / "sound.raw")
    assert_close(ours, np.array([frames[at : at + 251] for at in (0, 24, 48, 60)]))


def test_48_khz_gives_the_codes_of_sound_resampled_on_the_host(csnn, firmware, tmp_path):
    """The loud tone above 8 kHz would fold down to 7 kHz."""
    noise = np.random.default_rng(0).normal(0, 0.01, 240_000)
    pcm = to_pcm(noise + 0.5 * np.hanning(240_000) * np.sin(np.arange(240_000) * np.pi * 9 / 24))
    soundfile.write(tmp_path / "sound.wav", pcm, 48_000)
    (ours,) = c_codes(csnn, firmware / "build/native/features", tmp_path / "sound.wav")
    expected = librosa_codes(csnn, soxr.resample(pcm / np.float32(32768), 48_000, 16_000))
    assert_close(ours, expected)


def test_it_judges_each_kind_of_dull_sound_as_the_host_does(firmware, tmp_path):
    for limit, (sound, lacks_band) in dull_sounds().items():
        soundfile.write(path := tmp_path / "sound.wav", sound, 16_000)
        done = subprocess.run([firmware / "build/native/features", path], capture_output=True)
        assert (b"6.44: the sound lacks the band" in done.stderr) == lacks_band, limit


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_size_of_blocks_changes_nothing(firmware, rate, tmp_path):
    (tmp_path / "blocks.c").write_text(BLOCKS)
    library, flags = firmware / "build/native/libpyrospike.a", SANITIZED.split("=", 1)[1].split()
    command = ["cc", *flags, f"-I{firmware}/lib", "blocks.c", library, "-lm", "-o", "blocks"]
    subprocess.run(command, cwd=tmp_path, check=True)
    sound = changing_sound(6, rate=rate).tobytes()
    outputs = {
        subprocess.check_output([tmp_path / "blocks", str(rate), str(size)], input=sound)
        for size in (1, 319, 385, 100_000)
    }
    assert [len(each) for each in outputs] == [9 * 251 * 64]


def test_wav_with_other_chunks_equals_raw_samples(csnn, firmware, tmp_path):
    pcm = changing_sound(5)
    pcm.tofile(tmp_path / "a.RAW")
    soundfile.write(tmp_path / "wav", pcm, 16_000, format="WAVEX")
    whole, note = (tmp_path / "wav").read_bytes(), b"LIST\xe7\x03\0\0" + b"x" * 999 + b"\0"
    (tmp_path / "wav").write_bytes(whole[:12] + note + whole[12:] + note)
    raw, wav = (
        c_codes(csnn, firmware / "build/native/features", *RAW, tmp_path / name)
        for name in ("a.RAW", "wav")
    )
    assert np.array_equal(raw, wav)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"samplerate": 44_100}, "its rate is 44100 Hz, not 16000 or 48000"),
        ({"subtype": "PCM_24"}, "is not 16-bit mono PCM"),
        ({"subtype": "FLOAT"}, "is not 16-bit mono PCM"),
        ({"data": np.zeros((90_000, 2))}, "is not 16-bit mono PCM"),
        ({"endian": "BIG"}, "is not plain WAV"),
        ({"format": "FLAC"}, "is not plain WAV"),
        ({"format": "MP3"}, "is not plain WAV"),
        ({"format": "RAW", "subtype": "PCM_16"}, "is not plain WAV. If it is raw"),
        ({"data": np.zeros(100)}, "too short. Give at least 5 s"),
    ],
)
def test_other_sound_is_refused(firmware, settings, message, tmp_path):
    usual = {"data": changing_sound(6), "samplerate": 16_000, "format": "WAV"}
    soundfile.write(tmp_path / "sound", **usual | settings)
    program = firmware / "build/native/features"
    done = subprocess.run([program, tmp_path / "sound"], capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert f"{tmp_path}/sound: {message}" in done.stderr.decode()


def test_a_damaged_wav_header_never_crashes_the_reader(firmware, tmp_path):
    soundfile.write(tmp_path / "sound.wav", changing_sound(1)[:100], 16_000)
    whole, rng = np.fromfile(tmp_path / "sound.wav", np.uint8), np.random.default_rng(0)
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(4, 44, 2)] = rng.choice([0, 1, 255], 2)
        content = damaged[: rng.integers(1, 100)].tobytes()
        done = subprocess.run(
            firmware / "build/native/features", input=content, capture_output=True
        )
        assert done.returncode == 2, done.stderr
