;; A WASI 0.2 command. It prints "hello" three times, from a loop in a second core module.
(component
  (import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
  (alias export $errors "error" (type $error))
  (import "wasi:io/streams@0.2.0" (instance $streams
    (export "output-stream" (type $stream (sub resource)))
    (export "error" (type $cause (eq $error)))
    (type $failure (variant (case "last-operation-failed" (own $cause)) (case "closed")))
    (export "stream-error" (type $stream-error (eq $failure)))
    (export "[method]output-stream.blocking-write-and-flush"
      (func (param "self" (borrow $stream)) (param "contents" (list u8))
        (result (result (error $stream-error)))))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stdout@0.2.0" (instance $stdout
    (export "output-stream" (type $out (eq $stream)))
    (export "get-stdout" (func (result (own $out))))))

  (core module $data
    (memory (export "memory") 1)
    (data (i32.const 16) "hello\n")
    (func $length (export "length") (result i32) (i32.const 6)))
  (core instance $data (instantiate $data))
  (core func $stdout (canon lower (func $stdout "get-stdout")))
  (core func $write (canon lower (func $streams "[method]output-stream.blocking-write-and-flush")
    (memory (core memory $data "memory"))))
  (core module $main
    (import "data" "length" (func $length (result i32)))
    (import "host" "stdout" (func $stdout (result i32)))
    (import "host" "write" (func $write (param i32 i32 i32 i32)))
    (func $greet (export "run") (result i32) (local $done i32)
      (loop
        (call $write (call $stdout) (i32.const 16) (call $length) (i32.const 0))
        (br_if 0 (i32.lt_u (local.tee $done (i32.add (local.get $done) (i32.const 1))) (i32.const 3))))
      (i32.const 0))
    (func (export "handle") (param i32 i32) (drop (call $greet))))
  (core instance $main (instantiate $main
    (with "data" (instance $data))
    (with "host" (instance (export "stdout" (func $stdout)) (export "write" (func $write))))))

  (func $run (result (result)) (canon lift (core func $main "run")))
  (instance $command (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $command))
)
