"use strict";
// A family's GHSOG: the modes of the whole fleet, as a hierarchy whose nodes can be opened and named.

const LAYERS_SHOWN = 3;
const LEAST_SHOWN = 0.004; // of the open node; a smaller one has no room in the picture
const nodeId = (node) => node.path.at(-1);
const nodeName = (node) => node.label ?? `Mode ${nodeId(node)}`;

function fleetPage(page, family, id) {
  const [top, body] = [html("div.part"), html("div.stack")];
  let isShown = false;

  page.watch(source.fleet, (models) => {
    const model = models.find((each) => each.family === family) ?? models[0];
    if (!model) {
      const remedy = source.isLive
        ? "`driftline rebuild` trains one from the workers’ history."
        : "Give `detect` one with --model.";
      return page.show("Fleet", html("h1", "Fleet"), html("p.empty", `There is no model of the fleet yet. ${remedy}`));
    }
    const { root, byId } = tree(model.nodes);
    const node = byId.get(Number(id)) ?? root;
    const href = (each) => link("fleet", model.family, ...each.path.slice(-1));
    if (!isShown)
      page.show("Fleet", top, source.isLive && node !== root && actionBar([nameAction(model.family, node)]), body);
    isShown = true;

    const families = models.map((each) => [each.family, each.family]);
    const above = node === root ? [] : [root, ...node.path.slice(0, -1).map((each) => byId.get(each))];
    const modes = model.nodes.filter((each) => !byId.get(nodeId(each)).children.length).length;
    fill(
      top,
      html(
        "p.line.meta",
        models.length > 1 && choice("Family", families, model.family, (each) => (location.hash = link("fleet", each))),
        above.map((each) => [
          html("a", { href: href(each) }, each === root ? "Fleet" : nodeName(each)),
          html("span", "›"),
        ]),
        node === root && source.isLive && `${model.family} · model version ${model.version}`,
      ),
      node === root
        ? html("h1", "Fleet", html("small", count(modes, "mode")))
        : html("h1", nodeName(node), html("small", `${percent(node.share)} of records`)),
      id && node === root && note(`Mode ${id} is not in the model that is in use now.`),
    );
    fill(
      body,
      node.traits.length > 0 && card("What sets it apart", null, traitList(node)),
      node.children.length > 0 && [
        card(
          "Hierarchy",
          "width is the share of records",
          html("div.layers", blocks(node, node.share, href, LAYERS_SHOWN)),
        ),
        html(
          "div.card.flush",
          html(
            "ol.rows",
            node.children.map((child, i) => html("li", nodeRow(child, i, href))),
          ),
        ),
      ],
    );
  });
}

function tree(nodes) {
  const root = { path: [], share: 1, traits: [], children: [] };
  const byId = new Map(nodes.map((node) => [nodeId(node), { ...node, children: [] }]));
  for (const node of byId.values()) (byId.get(node.path.at(-2)) ?? root).children.push(node);
  return { root, byId };
}

function blocks(parent, whole, href, layers) {
  return parent.children.map(
    (node, i) =>
      node.share >= LEAST_SHOWN * whole &&
      html(
        `div.block.${layers === LAYERS_SHOWN ? hue(i) : ""}`,
        { style: { flexGrow: (1000 * node.share) / parent.share } },
        html(
          "a",
          { href: href(node), title: `${nodeName(node)}, ${percent(node.share)}` },
          html("span", nodeName(node)),
        ),
        layers > 1 && html("div.layers", blocks(node, whole, href, layers - 1)),
      ),
  );
}

function nodeRow(node, i, href) {
  return html(
    `a.row.node.${hue(i)}`,
    { href: href(node) },
    html("i.dot"),
    html("b.stream", nodeName(node)),
    html("span.summary", traitList(node)),
    html("span.score", percent(node.share)),
    html("span.when", html("small", node.children.length ? `${node.children.length} inside ›` : "")),
  );
}

function traitList({ traits }) {
  return html(
    "ul.traits",
    traits.map(({ name, value, parent_value: usual }) => {
      const isNumber = typeof value === "number" && usual !== null;
      const resolution = isNumber ? Math.abs(value - usual) : Infinity;
      return html(
        "li",
        `${name} `,
        html("b", isNumber && html("small", value > usual ? "▲ " : "▼ "), number(value, resolution)),
        usual !== null && usual !== value && html("small", ` against ${number(usual, resolution)}`),
      );
    }),
  );
}

function nameAction(family, node) {
  const open = (act) => {
    const name = nameInput("Name, or nothing to remove it", node.label);
    const done = ({ version }) => `Named. Model version ${version} is in use.`;
    const send = () => act("name", { family, node: nodeId(node), name: name.value }, done);
    const text = "Records in this mode will carry the name as their label. It stays through rebuilds.";
    return [note(text), form(send, name, html("button.primary", "Save name"))];
  };
  return ["Name this mode", open];
}
