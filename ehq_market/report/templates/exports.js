// Saving a figure as it now stands. The page's dark scheme is CSS, so a file is always light.

const POINTS_PER_PIXEL = 0.75;

function download(url, name) {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

function svgOf(figure) {
  const copy = figure.querySelector(".column svg").cloneNode(true);
  for (const hidden of all("[data-contract][display=none]", copy)) hidden.remove();
  return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
}

async function rasterise(svg) {
  const image = new Image();
  image.src = URL.createObjectURL(svg);
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

// A browser cannot turn SVG into PDF, so this is one page that holds the pixels.
async function pdfOf(canvas) {
  const { width, height } = canvas;
  const rgba = canvas.getContext("2d").getImageData(0, 0, width, height).data;
  const rgb = new Blob([rgba.filter((_, index) => index % 4 < 3)]);
  const pixels = await new Response(rgb.stream().pipeThrough(new CompressionStream("deflate"))).blob();
  const [across, down] = [width, height].map((size) => (size / PNG_SCALE) * POINTS_PER_PIXEL);
  const stream = (keys, data) => [`<<${keys}/Length ${data.size}>>\nstream\n`, data, "\nendstream"];
  const objects = [
    ["<</Type/Catalog/Pages 2 0 R>>"],
    ["<</Type/Pages/Kids[3 0 R]/Count 1>>"],
    [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 ${across} ${down}]`,
      "/Contents 4 0 R/Resources<</XObject<</Map 5 0 R>>>>>>",
    ],
    stream("", new Blob([`${across} 0 0 ${down} 0 0 cm /Map Do`])),
    stream(
      `/Subtype/Image/Width ${width}/Height ${height}` +
        "/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/FlateDecode",
      pixels,
    ),
  ];
  let body = new Blob(["%PDF-1.4\n"]);
  let index = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  objects.forEach((parts, place) => {
    index += `${String(body.size).padStart(10, "0")} 00000 n \n`;
    body = new Blob([body, `${place + 1} 0 obj\n`, ...parts, "\nendobj\n"]);
  });
  const trailer = `trailer\n<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${body.size}\n%%EOF\n`;
  return new Blob([body, index, trailer], { type: "application/pdf" });
}

// A player sets `moment` on its map while that differs from the drawing in the page's own PDF.
async function exported(figure, format) {
  const { moment, pdf } = figure.dataset;
  if (format === "pdf" && !moment) return `data:application/pdf;base64,${pdf}`;
  const svg = svgOf(figure);
  if (format === "svg") return URL.createObjectURL(svg);
  const canvas = await rasterise(svg);
  return URL.createObjectURL(await (format === "png" ? canvas.convertToBlob() : pdfOf(canvas)));
}

function setUpExports(figure) {
  for (const button of all("[data-save]", figure)) {
    const format = button.dataset.save;
    button.onclick = async () => {
      const name = `${figure.dataset.file}${figure.dataset.moment ?? ""}.${format}`;
      download(await exported(figure, format), name);
    };
  }
}
