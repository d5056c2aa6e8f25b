;; The code of every packed app. Its replies are precomputed in memory, so each export only returns
;; an address. component.rs adds $memory with that data, and the addresses $manifest, $results,
;; $reads and $end.

;; Two replies are defined here, in the 64 reserved bytes before that data.
(global $not-found i32 (i32.const 8))
(data (i32.const 8) "\01\00\00\00\01") ;; err(not-found)
(global $echo i32 (i32.const 16))
(data (i32.const 28) "\01")            ;; ok(tool-result) in which only `structured` is set

;; The number of bytes after $end that hold the arguments of the current call.
(global $used (mut i32) (i32.const 0))

(func (export "wasmpane:app/handler@0.1.0#describe") (result i32)
  (global.get $manifest))

(func (export "wasmpane:app/handler@0.1.0#call-tool")
  (param $name i32) (param $name-length i32)
  (param $arguments i32) (param $arguments-length i32)
  (result i32)
  (global.set $used (i32.const 0))
  (i32.store offset=16 (global.get $echo) (local.get $arguments))
  (i32.store offset=20 (global.get $echo) (local.get $arguments-length))
  (call $find-reply
    (global.get $results) (local.get $name) (local.get $name-length) (global.get $echo)))

(func (export "wasmpane:app/handler@0.1.0#read-resource")
  (param $uri i32) (param $uri-length i32) (param i32 i32) (result i32)
  (global.set $used (i32.const 0))
  (call $find-reply
    (global.get $reads) (local.get $uri) (local.get $uri-length) (global.get $not-found)))

;; Returns the address of the reply for $key, or $default if there is none. Each row of the table at
;; $row holds a key's address, its length and a reply's address.
(func $find-reply
  (param $row i32) (param $key i32) (param $length i32) (param $default i32) (result i32)
  (loop $next
    (if (i32.eqz (i32.load (local.get $row)))
      (then (return (local.get $default))))
    (if (i32.eq (i32.load offset=4 (local.get $row)) (local.get $length))
      (then (if (call $bytes-equal (i32.load (local.get $row)) (local.get $key) (local.get $length))
        (then (return (i32.load offset=8 (local.get $row)))))))
    (local.set $row (i32.add (local.get $row) (i32.const 12)))
    (br $next))
  (unreachable))

(func $bytes-equal (param $a i32) (param $b i32) (param $length i32) (result i32)
  (loop $next
    (if (i32.eqz (local.get $length))
      (then (return (i32.const 1))))
    (local.set $length (i32.sub (local.get $length) (i32.const 1)))
    (br_if $next (i32.eq
      (i32.load8_u (i32.add (local.get $a) (local.get $length)))
      (i32.load8_u (i32.add (local.get $b) (local.get $length))))))
  (i32.const 0))

;; A bump allocator. Each call resets it, which is safe because the host reads a reply before it
;; writes the next call's arguments.
(func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (local $start i32) (local $missing-pages i32)
  (local.set $start (i32.add (global.get $end) (global.get $used)))
  (global.set $used (i32.and
    (i32.add (i32.add (global.get $used) (local.get $size)) (i32.const 7))
    (i32.const -8)))
  (local.set $missing-pages (i32.sub
    (i32.add
      (i32.shr_u (i32.add (global.get $end) (global.get $used)) (i32.const 16))
      (i32.const 1))
    (memory.size)))
  (if (i32.gt_s (local.get $missing-pages) (i32.const 0))
    (then (if (i32.lt_s (memory.grow (local.get $missing-pages)) (i32.const 0))
      (then (unreachable)))))
  (local.get $start))
