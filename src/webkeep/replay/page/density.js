// Scripts that pick pictures by the screen's density are told the one for which the copy has them.

/** @param {number} density */
export function tellDensity(density) {
  const [realDensity, plainMatchMedia] = [devicePixelRatio, self.matchMedia.bind(self)];
  Object.defineProperty(self, "devicePixelRatio", { value: density });
  self.matchMedia = (query) =>
    plainMatchMedia(String(query).replace(/((?:resolution|pixel-ratio)\s*[:<>=]+\s*)([\d.]+)/g, (_, feature, value) => feature + (value * realDensity) / density));
}
