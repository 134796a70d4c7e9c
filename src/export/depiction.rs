//! A ball-and-stick depiction of the reactant, the transition state and the product, as SVG.

use itertools::Itertools;
use nalgebra::Vector2;
use svg::node::element::{
    Circle, Definitions, Element as Shape, Line, Path, RadialGradient, Rectangle, Stop, Text,
};
use svg::{Document, Node};

use super::view::find_clearest_view;
use crate::chemistry::{Bond, Element, Point};
use crate::reaction_path::Handover;

/// In pixels.
const PANEL_WIDTH: f64 = 290.0;
const ARROW_WIDTH: f64 = 44.0;
const MAX_PANEL_HEIGHT: f64 = 420.0;
const MARGIN: f64 = 16.0;
const HEADER_HEIGHT: f64 = 44.0;
const FOOTER_HEIGHT: f64 = 40.0;
/// In pixels per Å.
const MAX_SCALE: f64 = 62.0;
/// In Å.
const BOND_WIDTH: f64 = 0.11;
const PADDING: f64 = 0.55;

const FOREGROUND_COLOR: &str = "#2b2f36";
const BOND_COLOR: &str = "#8a9099";
/// For breaking and for forming bonds, from the colorblind-safe palette of Okabe and Ito.
const CHANGING_BOND_COLORS: [&str; 2] = ["#d55e00", "#0072b2"];

type Pixel = Vector2<f64>;

pub fn draw_reaction(handover: &Handover) -> String {
    let structures = [&handover.endpoints[0], &handover.ts, &handover.endpoints[1]];
    let view = find_clearest_view(structures, &handover.find_changing_bonds().concat());
    let rotated =
        structures.map(|structure| structure.positions.iter().map(|position| view * position).collect_vec());
    let boxes = rotated.each_ref().map(|points| compute_bounds(points));
    let extent = boxes.iter().map(|(_, size)| *size).fold(Point::zeros(), |a, b| a.sup(&b));
    let scale = (PANEL_WIDTH / extent.x).min(MAX_PANEL_HEIGHT / extent.y).min(MAX_SCALE);
    let size = Pixel::new(
        2.0 * (MARGIN + ARROW_WIDTH) + 3.0 * PANEL_WIDTH,
        (HEADER_HEIGHT + scale * extent.y + FOOTER_HEIGHT).ceil(),
    );

    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, size.x, size.y))
        .set("width", size.x)
        .set("height", size.y)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("text-anchor", "middle")
        .set("stroke-linecap", "round")
        .add(define_gradients(&handover.ts.elements))
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("rx", 8).set("fill", "white"));
    let ts_heading = match handover.confidence {
        Some(confidence) => format!("Transition state (confidence {confidence:.2})"),
        None => "Transition state".into(),
    };
    for (panel_index, heading) in ["Reactant", &ts_heading, "Product"].into_iter().enumerate() {
        let left = MARGIN + panel_index as f64 * (PANEL_WIDTH + ARROW_WIDTH);
        let center = Pixel::new(left + PANEL_WIDTH / 2.0, HEADER_HEIGHT + scale * extent.y / 2.0);
        let atoms = rotated[panel_index].iter().map(|point| scale * (point - boxes[panel_index].0));
        let atoms = atoms.map(|point| Point::new(center.x + point.x, center.y - point.y, point.z)).collect();
        document.append(draw_text(heading, Pixel::new(center.x, 24.0), 16.0, FOREGROUND_COLOR));
        Panel { handover, panel_index, atoms, scale }.draw(&mut document);
        if panel_index > 0 {
            let arrow = format!("M{} {:.0}h28m-8 -6l8 6l-8 6", left - ARROW_WIDTH + 8.0, center.y);
            document.append(
                Path::new()
                    .set("d", arrow)
                    .set("fill", "none")
                    .set("stroke", FOREGROUND_COLOR)
                    .set("stroke-width", 1.8),
            );
        }
    }
    for ((label, color), offset) in
        ["breaks", "forms"].into_iter().zip(CHANGING_BOND_COLORS).zip([-150.0, -40.0])
    {
        let start = Pixel::new(size.x / 2.0 + offset, size.y - FOOTER_HEIGHT / 2.0);
        document.append(draw_line(start, start + Pixel::new(24.0, 0.0), color, 5.0));
        document.append(draw_text(label, start + Pixel::new(56.0, 0.0), 13.0, FOREGROUND_COLOR));
    }
    document.append(draw_text(
        "lengths in Å",
        Pixel::new(size.x / 2.0 + 110.0, size.y - FOOTER_HEIGHT / 2.0),
        13.0,
        FOREGROUND_COLOR,
    ));
    format!("{document}\n")
}

/// Returns the center and the size of the padded bounding box of `points`.
fn compute_bounds(points: &[Point]) -> (Point, Point) {
    let (low, high) = points
        .iter()
        .fold((points[0], points[0]), |(low, high), position| (low.inf(position), high.sup(position)));
    ((low + high) / 2.0, (high - low).add_scalar(2.0 * PADDING))
}

struct Panel<'a> {
    handover: &'a Handover,
    /// 0 for the reactant, 1 for the transition state and 2 for the product.
    panel_index: usize,
    /// In pixels, with z toward the viewer.
    atoms: Vec<Point>,
    scale: f64,
}

impl Panel<'_> {
    fn draw(&self, document: &mut Document) {
        let Handover { ts, graphs, .. } = self.handover;
        let changing = self.handover.find_changing_bonds();
        let highlighted = changing
            .iter()
            .zip(CHANGING_BOND_COLORS)
            .zip([self.panel_index < 2, self.panel_index > 0])
            .filter(|(_, shown)| *shown);
        let highlighted = highlighted
            .flat_map(|((bonds, color), _)| bonds.iter().map(move |&bond| (bond, color)))
            .collect_vec();
        let unchanged =
            graphs[0].bonds().filter(|&(i, j)| graphs[1].are_bonded(i, j)).map(|bond| (bond, BOND_COLOR));

        let mut shapes: Vec<(f64, Shape)> = Vec::new();
        for (bond @ (i, j), color) in unchanged.chain(highlighted.iter().copied()) {
            shapes.push((self.atoms[i].z.midpoint(self.atoms[j].z), self.draw_bond(bond, color).into()));
        }
        for (atom, position) in self.atoms.iter().enumerate() {
            shapes.push((position.z, self.draw_atom(atom).into()));
        }
        shapes.sort_by(|a, b| a.0.total_cmp(&b.0));
        shapes.into_iter().for_each(|(_, shape)| document.append(shape));

        for atom in changing.concat().into_iter().flat_map(<[usize; 2]>::from).unique() {
            let color = if ts.elements[atom] == Element::H { FOREGROUND_COLOR } else { "white" };
            let label = ts.label(atom);
            let size = self.get_radius(atom) * (2.7 / label.len() as f64).min(0.85);
            document.append(draw_text(&label, self.atoms[atom].xy(), size, color).set("font-weight", "bold"));
        }
        if self.panel_index == 1 {
            let mut occupied = self.atoms.iter().map(Point::xy).collect_vec();
            for ((i, j), color) in highlighted {
                let (length, position) =
                    (format!("{:.2}", ts.distance(i, j)), self.find_label_position((i, j), &occupied));
                document.append(
                    draw_text(&length, position, 13.0, "white").set("stroke", "white").set("stroke-width", 3),
                );
                document.append(draw_text(&length, position, 13.0, color).set("font-weight", "bold"));
                occupied.push(position);
            }
        }
    }

    fn get_radius(&self, atom: usize) -> f64 {
        self.scale * (0.17 + 0.22 * self.handover.ts.elements[atom].radius())
    }

    fn draw_atom(&self, atom: usize) -> Circle {
        Circle::new()
            .set("cx", round_pixels(self.atoms[atom].x))
            .set("cy", round_pixels(self.atoms[atom].y))
            .set("r", round_pixels(self.get_radius(atom)))
            .set("fill", format!("url(#{})", self.handover.ts.elements[atom]))
            .set("stroke", FOREGROUND_COLOR)
            .set("stroke-width", round_pixels(0.018 * self.scale))
    }

    /// Draws a bond between the surfaces of its atoms, dashed if it is changing in the transition state.
    fn draw_bond(&self, (i, j): Bond, color: &str) -> Line {
        let direction = (self.atoms[j] - self.atoms[i]).try_normalize(1e-9).unwrap_or_default();
        let (from, to) =
            (self.atoms[i] + self.get_radius(i) * direction, self.atoms[j] - self.get_radius(j) * direction);
        let stick = draw_line(from.xy(), to.xy(), color, BOND_WIDTH * self.scale);
        match self.panel_index == 1 && color != BOND_COLOR {
            true => stick
                .set("stroke-dasharray", round_pixels(BOND_WIDTH * self.scale))
                .set("stroke-linecap", "butt"),
            false => stick,
        }
    }

    /// Returns a point beside the bond's midpoint, on the side that is farther from the `occupied` points.
    fn find_label_position(&self, (i, j): Bond, occupied: &[Pixel]) -> Pixel {
        let (from, to) = (self.atoms[i].xy(), self.atoms[j].xy());
        let direction = (to - from).try_normalize(1e-9).unwrap_or(Pixel::x());
        let offset = Pixel::new(-22.0 * direction.y, 16.0 * direction.x);
        let compute_crowding =
            |position: &Pixel| occupied.iter().map(|other| (position - other).norm().powi(-4)).sum::<f64>();
        let [first, second] = [offset, -offset].map(|offset| (from + to) / 2.0 + offset);
        if compute_crowding(&first) <= compute_crowding(&second) { first } else { second }
    }
}

/// Defines a radial gradient for each element, with the element symbol as its id.
fn define_gradients(elements: &[Element]) -> Definitions {
    let define_gradient = |element: &Element| {
        let (highlight, shadow) = match element.symbol() {
            "H" => ("#ffffff", "#cfd3d9"),
            "C" => ("#8b9199", "#33373d"),
            "N" => ("#7f9cf5", "#2643b8"),
            "O" => ("#f57f78", "#bd1f1a"),
            "F" | "Cl" => ("#7fd184", "#1e8a2c"),
            "Br" => ("#c9775f", "#7d2815"),
            "I" => ("#b877cc", "#63207a"),
            "S" => ("#e6c84a", "#a38200"),
            "P" => ("#f5a95c", "#bf6200"),
            _ => ("#86bfc2", "#2e7478"),
        };
        let create_stop =
            |offset: u8, color: &str| Stop::new().set("offset", offset).set("stop-color", color);
        let gradient =
            RadialGradient::new().set("id", element.symbol()).set("cx", 0.35).set("cy", 0.3).set("r", 0.75);
        gradient.add(create_stop(0, highlight)).add(create_stop(1, shadow))
    };
    elements.iter().unique().map(define_gradient).fold(Definitions::new(), Definitions::add)
}

fn draw_line(from: Pixel, to: Pixel, color: &str, width: f64) -> Line {
    let attributes = [("x1", from.x), ("y1", from.y), ("x2", to.x), ("y2", to.y), ("stroke-width", width)];
    attributes
        .into_iter()
        .fold(Line::new().set("stroke", color), |line, (key, value)| line.set(key, round_pixels(value)))
}

/// Draws text centered on `position`.
fn draw_text(content: &str, position: Pixel, size: f64, color: &str) -> Text {
    let text = Text::new(content)
        .set("x", round_pixels(position.x))
        .set("y", round_pixels(position.y + 0.36 * size));
    text.set("font-size", round_pixels(size)).set("fill", color)
}

fn round_pixels(pixels: f64) -> f64 {
    (10.0 * pixels).round() / 10.0
}
