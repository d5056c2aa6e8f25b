;; Two shared libraries, linked dynamically as componentize-py links an interpreter. The indices of
;; every sort differ between them.
(component
  (import "greeting" (func $greeting (result string)))
  (import "seven" (func $seven (result u32)))

  (core module $main
    (type $unused (func (param f64)))
    (table (export "table") 4 funcref)
    (memory (export "memory") 1)
    (global (export "first-table-base") i32 (i32.const 1))
    (global (export "second-table-base") i32 (i32.const 3))
    (global (export "second-memory-base") i32 (i32.const 200))
    (global (export "address") (mut i32) (i32.const 200))
    (global (export "counter") (mut i32) (i32.const 10))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1000))
    (data (i32.const 200) "\01\02"))
  (core instance $main (instantiate $main))

  (core module $shim
    (table (export "table") 1 funcref)
    (func (export "greeting") (param i32) (call_indirect (param i32) (local.get 0) (i32.const 0))))
  (core instance $shim (instantiate $shim))

  (core func $seven (canon lower (func $seven)))
  (core instance $host (export "seven" (func $seven)) (export "greeting" (func $shim "greeting")))

  (core module $first
    (import "host" "seven" (func $seven (result i32)))
    (import "main" "table" (table 1 funcref))
    (import "main" "first-table-base" (global $base i32))
    (import "main" "address" (global $address (mut i32)))
    (import "main" "counter" (global $counter (mut i32)))
    (elem (global.get $base) func $count $seven)
    (func $relocate (export "relocate") (global.set $address (i32.const 0)))
    (func $count (export "count") (result i32)
      (global.set $counter (i32.add (global.get $counter) (i32.const 1)))
      (global.get $counter))
    (func $always-trap (export "always-trap") (result i32) unreachable))
  (core instance $first (instantiate $first
    (with "main" (instance $main)) (with "host" (instance $host))))

  (core module $second
    (import "main" "memory" (memory 1))
    (import "main" "table" (table $shared 1 funcref))
    (import "main" "second-table-base" (global $table-base i32))
    (import "main" "second-memory-base" (global $memory-base i32))
    (import "main" "address" (global $address (mut i32)))
    (import "host" "greeting" (func $greeting (param i32)))
    (import "host" "seven" (func $seven (result i32)))
    (table $own 1 funcref)
    (global $wide i64 (i64.const 64))
    (global $copy i32 (global.get $memory-base))
    (elem (global.get $table-base) func $stored)
    (elem $spare func $seven)
    (data (global.get $memory-base) "\2a")
    (data $passive "\63")
    (func $stored (export "stored") (result i32) (i32.load16_u (global.get $address)))
    (func $by-reference (export "only-declares") (result i32)
      (i32.add (global.get $copy) (i32.wrap_i64 (global.get $wide))))
    (func (export "indirect") (result i32)
      (i32.add
        (call_indirect $shared (result i32) (i32.const 1))
        (call_indirect $shared (result i32) (i32.const 2))))
    (func (export "reference") (result i32)
      (table.set $own (i32.const 0) (ref.func $by-reference))
      (call_indirect $own (result i32) (i32.const 0)))
    (func (export "passive") (result i32)
      (memory.init $passive (i32.const 300) (i32.const 0) (i32.const 1))
      (table.init $own $spare (i32.const 0) (i32.const 0) (i32.const 1))
      (i32.add (i32.load8_u (i32.const 300)) (call_indirect $own (result i32) (i32.const 0))))
    (func (export "start") (call $greeting (i32.const 400)))
    (func (export "greeting-length") (result i32) (i32.load (i32.const 404))))
  (core instance $second (instantiate $second
    (with "main" (instance $main)) (with "host" (instance $host))))

  (core func $greeting (canon lower (func $greeting)
    (memory (core memory $main "memory"))
    (realloc (core func $main "realloc"))))
  (core module $fixup
    (import "" "table" (table 1 funcref))
    (import "" "greeting" (func $greeting (param i32)))
    (elem (i32.const 0) func $greeting))
  (core instance (instantiate $fixup
    (with "" (instance
      (export "table" (table $shim "table"))
      (export "greeting" (func $greeting))))))

  (core module $start (import "" "start" (func $start)) (start $start))
  (core instance (instantiate $start (with "" (instance $second))))

  (func (export "count") (result u32) (canon lift (core func $first "count")))
  (func (export "always-trap") (result u32) (canon lift (core func $first "always-trap")))
  (func (export "stored") (result u32) (canon lift (core func $second "stored")))
  (func (export "indirect") (result u32) (canon lift (core func $second "indirect")))
  (func (export "reference") (result u32) (canon lift (core func $second "reference")))
  (func (export "passive") (result u32) (canon lift (core func $second "passive")))
  (func (export "greeting-length") (result u32) (canon lift (core func $second "greeting-length"))))
