// The lower half of the Timeline view: the video's settings and sound, and the video itself once it is made.

import { INITIAL_STATE } from "../page/address.js";
import { byId, setOptions } from "../page/dom.js";
import { mirror } from "../page/mirror.js";
import { modelAddress, reports, upload } from "../page/server.js";
import { state, update, updateWithin, watch } from "../page/state.js";
import { setSlider, slider } from "../page/widgets.js";

/** Set up the settings, the button that makes the video, and the player. */
export function setUpVideo() {
  setUpSettings();
  setUpSound();
  watch(
    () => state.keys.length < 2,
    (hasTooFewKeys) => {
      byId("video").hidden = hasTooFewKeys;
    },
  );

  // The player shows the video of the timeline as it is now, so it empties when anything changes.
  const isWanted = () => state.view === "timeline" && state.keys.length >= 2;
  const refresh = mirror(byId("result"), "find-video", () => (isWanted() ? videoRequest() : null), drawVideo);
  byId("make-video").onclick = async () => {
    await makeVideo();
    await refresh();
    byId("result").scrollIntoView({ block: "nearest" });
  };
}

function videoRequest() {
  const { fps, size, loop } = state.video;
  const { id, follow, direction, strength } = state.sound;
  const sound = id === "" ? null : { id, follow, direction: direction || null, strength };
  return { keys: state.keys, fps, size: size || null, loop, sound };
}

function setUpSettings() {
  byId("fps").onchange = () => updateWithin("video", { fps: Number(byId("fps").value) });
  byId("video-size").onchange = () => updateWithin("video", { size: Number(byId("video-size").value) });
  byId("loop").onchange = () => updateWithin("video", { loop: byId("loop").checked });
  watch(
    () => state.video,
    ({ fps, size, loop }) => {
      byId("fps").value = fps;
      byId("video-size").value = size;
      byId("loop").checked = loop;
    },
  );
}

function setUpSound() {
  byId("sound-file").onchange = async () => {
    const [file] = byId("sound-file").files;
    byId("sound-file").value = "";
    if (file !== undefined) {
      const { id } = await upload("store-sound", file);
      updateWithin("sound", { id, name: file.name });
    }
  };
  byId("remove-sound").onclick = () => update({ sound: INITIAL_STATE.sound });
  byId("sound-follow").onchange = () => updateWithin("sound", { follow: byId("sound-follow").value });

  const drives = byId("sound-drives");
  drives.onchange = () => updateWithin("sound", { direction: drives.value });
  const request = () => (state.view === "timeline" ? {} : null);
  const refreshDirections = mirror(drives, "directions", request, (directions) => {
    const options = directions.map(({ id, name }) => ({ value: id, label: `the direction ${name}` }));
    setOptions(drives, [{ value: "", label: "the speed" }, ...options]);
    drives.value = state.sound.direction;
  });
  watch(() => state.view, refreshDirections, { immediately: false });

  const strengthSlider = slider("Sound's strength", { max: 3 }, (strength) => {
    updateWithin("sound", { strength }, strengthSlider);
  });
  byId("sound").append(strengthSlider);

  watch(
    () => state.sound,
    ({ id, name, follow, direction, strength }) => {
      byId("sound").hidden = id === "";
      byId("no-sound").hidden = id !== "";
      byId("sound-name").textContent = name;
      byId("sound-follow").value = follow;
      drives.value = direction;
      setSlider(strengthSlider, strength);
    },
  );
}

/** Have the server make the video, and show its progress until it is done or stopped. */
async function makeVideo() {
  const controller = new AbortController();
  const bar = byId("video-progress");
  byId("stop-video").onclick = () => controller.abort();
  byId("making").hidden = false;
  byId("make-video").disabled = true;
  bar.removeAttribute("value");
  try {
    for await (const { done, total } of reports("make-video", JSON.stringify(videoRequest()), controller.signal)) {
      bar.value = done / total;
    }
  } finally {
    byId("making").hidden = true;
    byId("make-video").disabled = false;
  }
}

function drawVideo({ name }) {
  const player = byId("player");
  byId("result").hidden = name === null;
  if (name === null) {
    player.pause();
    return;
  }
  player.src = modelAddress(`videos/${name}`);
  player.loop = state.video.loop;
  byId("download-video").href = player.src;
}
