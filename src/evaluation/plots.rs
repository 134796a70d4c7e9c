//! The OA-ReactDiff paper's two plots of a set's errors, as SVG.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::metrics::{Outcome, compute_mean, compute_median, convert_to_paper_rmsd};
use crate::error::{Error, Result, bail};
use crate::geometry::alignment::SUCCESS_RMSD;

/// In pixels.
const SIZE: (u32, u32) = (680, 440);
const FONT: &str = "sans-serif";
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const ORANGE: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const GRAY: RGBColor = RGBColor(0x70, 0x76, 0x80);
const RMSD_AXIS: &str = "RMSD in Å, the paper's measure";
/// In Å: the left edge of the logarithmic axis.
const MIN_RMSD: f64 = 0.005;

/// The number of intervals at which each curve is evaluated.
const RMSD_INTERVALS: u32 = 400;
const CONFIDENCE_INTERVALS: u32 = 100;

type DrawResult = std::result::Result<(), Box<dyn std::error::Error>>;

/// Plots the cumulative distribution of the RMSD.
pub fn plot_error_distribution(outcomes: &[Outcome]) -> Result<String> {
    let errors = outcomes.iter().map(Outcome::paper_rmsd).sorted_by(f64::total_cmp).collect_vec();
    let compute_fraction_within =
        |limit: f64| errors.partition_point(|&error| error <= limit) as f64 / errors.len() as f64;
    let limits =
        (0..=RMSD_INTERVALS).map(|step| MIN_RMSD.powf(1.0 - f64::from(step) / f64::from(RMSD_INTERVALS)));
    let threshold = convert_to_paper_rmsd(SUCCESS_RMSD);
    let (mean, median) = (compute_mean(errors.iter().copied()), compute_median(errors.iter().copied()));
    render_svg(outcomes, |area| {
        let mut chart = create_chart(area, "Errors", outcomes)
            .build_cartesian_2d((MIN_RMSD..1.0).log_scale(), 0.0..1.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(RMSD_AXIS).y_desc("Fraction of reactions within it").x_label_formatter(&f64::to_string);
        mesh.label_style((FONT, 16)).light_line_style(BLACK.mix(0.05)).y_max_light_lines(0).draw()?;
        let markers = [
            (median, format!("median {median:.3} Å"), BLUE),
            (mean, format!("mean {mean:.3} Å"), ORANGE),
            (
                threshold,
                format!("{:.0}% within {threshold:.1} Å", 100.0 * compute_fraction_within(threshold)),
                GRAY,
            ),
        ];
        for (error, label, color) in markers {
            let marker =
                [0.0, compute_fraction_within(error)].map(|fraction| (error.max(MIN_RMSD), fraction));
            chart
                .draw_series(LineSeries::new(marker, color.stroke_width(2)))?
                .label(label)
                .legend(create_legend_key(color));
        }
        chart.draw_series(LineSeries::new(
            limits.map(|limit| (limit, compute_fraction_within(limit))),
            BLACK.stroke_width(2),
        ))?;
        let mut legend = chart.configure_series_labels();
        Ok(legend
            .position(SeriesLabelPosition::UpperLeft)
            .background_style(WHITE)
            .label_font((FONT, 16))
            .draw()?)
    })
}

/// Plots the RMSD and the fraction of the guesses at or above each confidence threshold.
pub fn plot_error_against_confidence(outcomes: &[Outcome]) -> Result<String> {
    if !outcomes.iter().all(Outcome::has_confidence) {
        bail!("the guesses cannot be plotted against confidence: not all have a confidence= from 0 to 1");
    }
    let (mut means, mut medians, mut fractions) = (Vec::new(), Vec::new(), Vec::new());
    for threshold in (0..=CONFIDENCE_INTERVALS).map(|step| f64::from(step) / f64::from(CONFIDENCE_INTERVALS))
    {
        let errors =
            outcomes.iter().filter(|outcome| outcome.confidence >= threshold).map(Outcome::paper_rmsd);
        let count = errors.clone().count();
        fractions.push((threshold, count as f64 / outcomes.len() as f64));
        if count > 0 {
            means.push((threshold, compute_mean(errors.clone())));
            medians.push((threshold, compute_median(errors)));
        }
    }
    let max_rmsd = 1.1 * means.iter().chain(&medians).map(|point| point.1).fold(MIN_RMSD, f64::max);
    render_svg(outcomes, |area| {
        let chart = create_chart(area, "Errors above a confidence", outcomes)
            .right_y_label_area_size(64)
            .build_cartesian_2d(0.0..1.0, 0.0..max_rmsd)?;
        let mut chart = chart.set_secondary_coord(0.0..1.0, 0.0..1.1);
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("Confidence threshold")
            .y_desc(RMSD_AXIS)
            .label_style((FONT, 16))
            .max_light_lines(0)
            .draw()?;
        chart.configure_secondary_axes().y_desc("Fraction of guesses kept").label_style((FONT, 16)).draw()?;
        for (points, label, color) in [(means, "mean RMSD", ORANGE), (medians, "median RMSD", BLUE)] {
            chart
                .draw_series(LineSeries::new(points, color.stroke_width(2)))?
                .label(label)
                .legend(create_legend_key(color));
        }
        chart
            .draw_secondary_series(LineSeries::new(fractions, GRAY.stroke_width(2)))?
            .label("fraction kept")
            .legend(create_legend_key(GRAY));
        let mut legend = chart.configure_series_labels();
        Ok(legend
            .position(SeriesLabelPosition::LowerLeft)
            .background_style(WHITE)
            .label_font((FONT, 16))
            .draw()?)
    })
}

fn render_svg(
    outcomes: &[Outcome],
    draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> DrawResult,
) -> Result<String> {
    if outcomes.is_empty() {
        bail!("there are no reactions to plot");
    }
    let mut text = String::new();
    let render = |area: DrawingArea<SVGBackend, Shift>| -> DrawResult {
        area.fill(&WHITE)?;
        draw(&area)?;
        Ok(area.present()?)
    };
    render(SVGBackend::with_string(&mut text, SIZE).into_drawing_area())
        .map_err(|cause| Error::Input(format!("the plot cannot be drawn: {cause}")))?;
    Ok(text)
}

fn create_chart<'a, 'b>(
    area: &'a DrawingArea<SVGBackend<'b>, Shift>,
    title: &str,
    outcomes: &[Outcome],
) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.caption(format!("{title}, {} reactions", outcomes.len()), (FONT, 20));
    builder.margin(16).x_label_area_size(48).y_label_area_size(68);
    builder
}

fn create_legend_key(color: RGBColor) -> impl Fn((i32, i32)) -> PathElement<(i32, i32)> {
    move |(x, y)| PathElement::new([(x, y), (x + 20, y)], color.stroke_width(2))
}
