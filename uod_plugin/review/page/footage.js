// Moving through one recording. A moment is a `time` and the nearest counted `sample`; `isCounted` if they coincide.

import { $, clamp, pause } from "./dom.js";
import { get, request, survey } from "./server.js";

const PHOTO_S = 0.8;

export class Footage {
  #frames = new Map();
  #wanted = null;
  #loading = null;
  isPlaying = false;
  moment = null;

  // `onMoment` is called when the picture has changed.
  constructor(place, onMoment) {
    Object.assign(this, { place, onMoment, isPhotos: survey.recordings[place].isPhotos });
  }

  async reload() {
    this.#frames.clear();
    this.info = await get(`recordings/${this.place}`);
    if (this.moment) this.moment = { ...this.moment, frame: await this.#frame(this.moment.sample) };
  }

  close() {
    this.isPlaying = false;
    this.isClosed = true;
  }

  #frame(sample) {
    if (this.#frames.size > 500) this.#frames.clear();
    const forget = (error) => {
      this.#frames.delete(sample);
      throw error;
    };
    if (!this.#frames.has(sample)) this.#frames.set(sample, get(`recordings/${this.place}/frames/${sample}`).catch(forget));
    return this.#frames.get(sample);
  }

  #nearest(time) {
    const { starts } = this.info;
    const next = starts.findIndex((start) => start >= time);
    return next < 0 ? starts.length - 1 : next > 0 && time - starts[next - 1] < starts[next] - time ? next - 1 : next;
  }

  // Whether a counted frame is so near that its boxes belong to this moment.
  #isNear(time, sample) {
    const { starts } = this.info;
    const gaps = [starts[sample] - starts[sample - 1], starts[sample + 1] - starts[sample]].filter(Boolean);
    return Math.abs(time - starts[sample]) <= Math.min(...gaps, 30);
  }

  toSample(sample) {
    sample = clamp(sample, 0, this.info.starts.length - 1);
    return this.#go({ sample, time: this.info.starts[sample], isCounted: true, isNear: true });
  }

  toTime(time, snaps = false) {
    time = clamp(time, 0, this.info.length);
    const sample = this.#nearest(time);
    const isNear = this.#isNear(time, sample);
    const isOnIt = Math.abs(time - this.info.starts[sample]) < 0.5 / this.info.fps;
    return this.isPhotos || isOnIt || (snaps && isNear) ? this.toSample(sample) : this.#go({ sample, time, isCounted: false, isNear });
  }

  // From where the player is heading, so that quick presses add up.
  step(samples) {
    this.isPlaying = false;
    return this.toSample((this.goal ?? this.moment).sample + samples);
  }

  // One request at a time, for the latest moment that was asked for.
  #go(moment) {
    if (!this.info.starts.length) return;
    this.goal = this.#wanted = moment;
    this.#loading ??= (async () => {
      try {
        while (this.#wanted && !this.isClosed) {
          const wanted = this.#wanted;
          this.#wanted = null;
          await this.#load(wanted);
        }
      } catch (error) {
        this.isPlaying = false;
        throw error;
      } finally {
        this.#loading = null;
      }
    })();
    return this.#loading;
  }

  async #load(moment) {
    const { sample, time, isCounted } = moment;
    const other = sample + Math.sign(time - this.info.starts[sample]);
    const query = (isCounted ? `sample=${sample}` : `time=${Math.max(time - 0.25 / this.info.fps, 0)}`) + (this.isPlaying ? "&playing" : "");
    const image = request(`recordings/${this.place}/image?${query}`).then((response) => response.blob()).catch((error) => error);
    const [frame, towards, blob] = await Promise.all([this.#frame(sample), !isCounted && other in this.info.starts && this.#frame(other), image]);
    const picture = $("picture").cloneNode();
    picture.removeAttribute("src");
    picture.hidden = !(blob instanceof Blob);
    if (!picture.hidden) {
      picture.src = URL.createObjectURL(blob);
      await picture.decode().catch(() => {});
    }
    if (this.isClosed) return URL.revokeObjectURL(picture.src);
    URL.revokeObjectURL($("picture").src);
    $("picture").replaceWith(picture);
    Object.assign($("no-picture"), { hidden: !picture.hidden, textContent: blob.message ?? "" });
    const share = towards ? (time - this.info.starts[sample]) / (this.info.starts[other] - this.info.starts[sample]) : 0;
    this.moment = { ...moment, frame, towards, share, hasPicture: !picture.hidden, shownAt: performance.now() };
    this.onMoment();
  }

  // In real time: frames that cannot be had quickly enough are left out. It stops on a counted frame.
  async play() {
    this.isPlaying = true;
    const isAtEnd = () => this.moment.sample >= this.info.starts.length - 1 && (this.isPhotos || this.moment.time >= this.info.length);
    if (this.moment.sample >= this.info.starts.length - 1) await this.toSample(0);
    let [time, before] = [this.moment.time, performance.now()];
    while (this.isPlaying && !isAtEnd() && time < this.info.length) {
      const speed = Number($("speed").value);
      await pause(Math.max((this.isPhotos ? (1000 * PHOTO_S) / speed : 1000 / 30) - (performance.now() - before), 0));
      if (!this.isPlaying) return;
      // Never so far that the server has to seek, which would slow it further.
      [time, before] = [time + Math.min((speed * (performance.now() - before)) / 1000, 0.8), performance.now()];
      await (this.isPhotos ? this.toSample(this.moment.sample + 1) : this.toTime(time));
      if (this.isPhotos) time = this.moment.time;
    }
    if (this.isPlaying) await this.stop();
  }

  stop() {
    this.isPlaying = false;
    return this.toTime(this.moment.time, true);
  }
}
