//! pulldown-cmark: turns Markdown into HTML.
#![no_main]

use pulldown_cmark::{Options, Parser, html};

#[unsafe(no_mangle)]
extern "C" fn _start() {
    drivers::start(program);
}

const SECTION: &str = "## % % %

% % *% %* % % **%** % `%(%)` % % [% %](%/%.html \"%\") % %, % % % &amp; % % % %.
% % ~~%~~ % % % <b>%</b> % \"% %\" % % -- % % % % % % ![%](%.png) % % % %.

- % % %
  1. % _%_ % %
  2. [x] % % % %
- % % % % %

> % % % % % % % % %
> % % % % %

```%
%(%, $);
```

| % | % |
|---|--:|
| % % | $ |
| *%* | $ |

";

fn program(run: &mut drivers::Run, work: u32) {
    let text = run.fill(&SECTION.repeat(200));
    for _ in 0..work {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
        run.absorb(page);
    }
}
