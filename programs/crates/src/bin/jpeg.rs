//! jpeg-encoder and zune-jpeg: encode a picture, baseline and progressive, and decode it.
#![no_main]

use jpeg_encoder::{ColorType, Encoder};
use std::io::Cursor;
use zune_jpeg::JpegDecoder;

#[unsafe(no_mangle)]
extern "C" fn _start() {
    drivers::start(program);
}

fn program(run: &mut drivers::Run, work: u32) {
    const SIDE: u16 = 320;
    let mut picture = Vec::new();
    for y in 0..u32::from(SIDE) {
        for x in 0..u32::from(SIDE) {
            let shades = [x * y / 200, (x ^ y) & 0xe0, (x * x + y * y) / 300];
            picture.extend(shades.map(|shade| (shade % 232 + run.below(24)) as u8));
        }
    }
    for round in 0..work {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, 70 + (round % 25) as u8);
        encoder.set_progressive(round % 2 == 1);
        encoder
            .encode(&picture, SIDE, SIDE, ColorType::Rgb)
            .unwrap();
        let decoded = JpegDecoder::new(Cursor::new(&file)).decode().unwrap();
        assert_eq!(decoded.len(), picture.len());
        run.absorb(decoded);
    }
}
