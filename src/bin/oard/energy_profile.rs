//! The energy along the paths of confirmed saddles, as SVG.

use itertools::Itertools;
use oard::search::ConfirmedSaddle;
use oard::units::KCAL_PER_HARTREE;
use oard::{Error, Result};
use plotters::prelude::*;

const SIZE: (u32, u32) = (680, 440);
const FONT: (&str, u32) = ("sans-serif", 16);
/// The Okabe–Ito colors, which readers with color blindness can tell apart.
const COLORS: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
];
/// The margin around the data, as a fraction of its range.
const PADDING: f64 = 0.08;

/// Plots the lowest saddles, one for each color, relative to the lowest of their reactants.
pub fn draw_profile(saddles: &[ConfirmedSaddle], level: &str) -> Result<String> {
    let saddles = &saddles[..saddles.len().min(COLORS.len())];
    let zero = saddles.iter().map(|saddle| saddle.path[0].energy).fold(f64::INFINITY, f64::min);
    let list_points = |saddle: &ConfirmedSaddle| {
        saddle
            .path
            .iter()
            .map(|point| (point.coordinate, (point.energy - zero) * KCAL_PER_HARTREE))
            .collect_vec()
    };
    let curves = saddles.iter().map(list_points).collect_vec();
    let (coordinates, energies): (Vec<_>, Vec<_>) = curves.concat().into_iter().unzip();
    let [x_range, y_range] = [coordinates, energies].map(|values| {
        let (low, high) = values.into_iter().minmax().into_option().unwrap_or_default();
        low - PADDING * (high - low)..high + PADDING * (high - low)
    });

    let mut svg = String::new();
    let draw = || -> std::result::Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(format!("Energy profile at {level}"), (FONT.0, 20))
            .margin(14)
            .x_label_area_size(48)
            .y_label_area_size(60)
            .build_cartesian_2d(x_range, y_range)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("Reaction coordinate in Å·√Da").y_desc("Energy above the reactant in kcal/mol");
        mesh.label_style(FONT).max_light_lines(0).bold_line_style(BLACK.mix(0.08)).draw()?;
        for (index, (curve, color)) in curves.iter().zip(COLORS).enumerate() {
            let (style, saddle) = (color.stroke_width(2), &saddles[index]);
            chart
                .draw_series(LineSeries::new(curve.iter().copied(), style))?
                .label(format!("saddle {}: {:.1}", index + 1, curve[saddle.path_index].1))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
            let stationary_points = [0, saddle.path_index, curve.len() - 1].map(|point| curve[point]);
            chart.draw_series(stationary_points.map(|point| Circle::new(point, 4, color.filled())))?;
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperLeft).background_style(WHITE).label_font(FONT).draw()?;
        Ok(area.present()?)
    };
    draw().map_err(|error| Error::Input(format!("the energy profile could not be drawn: {error}")))?;
    Ok(svg)
}
