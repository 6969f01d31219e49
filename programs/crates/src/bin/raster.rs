//! tiny-skia: fills and strokes curves, with anti-aliasing.
#![no_main]

use tiny_skia::{FillRule, Paint, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};

#[unsafe(no_mangle)]
extern "C" fn _start() {
    drivers::start(program);
}

fn program(run: &mut drivers::Run, work: u32) {
    let mut picture = Pixmap::new(256, 256).unwrap();
    let stroke = Stroke {
        width: 3.0,
        dash: StrokeDash::new(vec![20.0, 6.0], 0.0),
        ..Stroke::default()
    };
    for _ in 0..work {
        let mut at = || run.below(2560) as f32 / 10.0;
        let mut path = PathBuilder::new();
        path.move_to(at(), at());
        for _ in 0..4 {
            path.cubic_to(at(), at(), at(), at(), at(), at());
        }
        let (path, mut paint) = (path.finish().unwrap(), Paint::default());
        paint.set_color_rgba8(at() as u8, at() as u8, at() as u8, 160);
        picture.fill_path(
            &path,
            &paint,
            FillRule::Winding,
            Transform::identity(),
            None,
        );
        picture.stroke_path(&path, &paint, &stroke, Transform::identity(), None);
    }
    run.absorb(picture.data());
}
